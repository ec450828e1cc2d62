/* The calls that the box's seccomp filter hands to the supervisor before they run. */
#pragma once

#include "box/caller.h"

enum { TRAP_CONTINUE = -1 };

typedef struct {
    int fd;    /* -1 if an outer sandbox has the one listener of the process tree */
    int calls; /* -1 unless the broker receives the calls, and passes some on through this */
    uint64_t
        exec_count; /* while this stays the same, no process has begun to run another program */
    bool is_bare;
    bool by_broker; /* it is told each answer, and gives it */
    /* Of the call that was received last: see steering_find_program. For a connect to a file, the
     * number of init's descriptor of it. */
    Texts names;
} Listener;

Listener *listener_open(int fd, int calls, bool is_bare, bool by_broker);
/* For the broker. */
MUST_USE bool listener_pass_on(int calls, const Call *call, Texts names);
/* errno is ENOENT if the caller no longer waits. */
MUST_USE bool listener_receive(Listener *listener, Call *out);
/* `result` is TRAP_CONTINUE to let the call go ahead, 0 for "done", or an errno. */
void listener_answer(const Listener *listener, uint64_t token, int result);
/* Ask this between reading from the caller and using what was read. A caller that no longer waits
 * may have reused its memory, or left its pid to a process of the host's. */
bool listener_still_waits(const Listener *listener, const Call *call);

/* For a call that asks for a set-id bit: the subject and reason of a refusal, and a note. */
#define SET_ID_REFUSED "a new set-id file", "no file from a box is set-user-ID or set-group-ID"
#define SET_ID_LEFT_OFF                                                                            \
    "set-user-ID and set-group-ID bits were left off: no file from a box gets them"
