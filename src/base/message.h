/* Messages between hako's processes: a type, a list of strings and a few descriptors, sent whole
 * over a SOCK_SEQPACKET socket. Each protocol's header lists its types and their fields. */
#pragma once

#include "base/io.h"

enum { MESSAGE_FDS_MAX = 6, MESSAGE_SIZE_MAX = 16 << 20 };

typedef struct {
    uint8_t type; /* never 0 */
    Texts fields; /* in the pool */
    int fds[MESSAGE_FDS_MAX];
    size_t fd_count;
} Message;

/* Closes the descriptors that were not taken. */
void message_close(Message *message);
#define AUTO_MESSAGE __attribute__((cleanup(message_close)))

void message_encode(uint8_t type, Texts fields, Buffer *out);
MUST_USE bool message_decode(Bytes bytes, Message *out);

MUST_USE bool channel_make(int ends[2]);
MUST_USE bool message_send(int channel, uint8_t type, Texts fields);
MUST_USE bool message_send_fds(int channel, uint8_t type, Texts fields, const int *fds,
                               size_t fd_count);
/* Fails with errno EPIPE once the peer is gone. */
MUST_USE bool message_receive(int channel, Message *out);
/* Whether message_receive would return within `ms`. */
bool message_waiting(int channel, int ms);

/* A field that is absent reads as "", a number that is absent or bad as 0, a descriptor as -1. */
const char *message_text(const Message *message, size_t index);
uint64_t message_number(const Message *message, size_t index);
int message_take_fd(Message *message, size_t index);
/* The fields from `index` on. */
Texts message_rest(const Message *message, size_t index);

const char *number_field(uint64_t number);
#define NO_FIELDS ((Texts){0})
