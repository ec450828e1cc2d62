/* Ends a trapped call. */
#pragma once

#include "broker/request.h"
#include "broker/socket_name.h"

void answer_result(int listener, uint64_t id, int error);
void answer_value(int listener, uint64_t id, int64_t value);
/* The kernel performs the call, with whatever its arguments then are. */
void answer_go_on(int listener, uint64_t id);
/* The same for the broker's own call. Gives that call's result. */
int answer_by_kernel(const FileRequest *request);
/* Gives the caller a copy, and that copy's number or a negative errno. The call is still to be
 * answered. */
int answer_add_descriptor(int listener, uint64_t id, int fd, int flags);
/* The same, but the copy takes the place of the caller's `number`. */
MUST_USE bool answer_replace_descriptor(int listener, uint64_t id, int fd, int number, int flags);
/* Gives a caller that the broker's own thread has just heard from a copy of the descriptor, and
 * closes it. Otherwise it gives an errno, and the call is still to be answered. */
MUST_USE int answer_on_the_spot(FileRequest *request, int fd, int flags);
/* The same, but empties the file once it is sure that the caller has room for the descriptor. */
MUST_USE int answer_emptied(int listener, uint64_t id, int fd, int flags);
/* Opens a file that can keep an open waiting, such as a FIFO, in a thread of its own. The wait ends
 * when the caller dies or has a signal to handle. It takes `file`, and gives a call's result. */
int answer_when_open(const FileRequest *request, int file, int flags);
/* The same for a connect, from any thread. It takes the descriptors, and answers in any case. */
void answer_when_connected(int listener, const struct seccomp_notif *call, Joining joining);
