/* A caller installs its new descriptor itself. The kernel would wake it, and then the broker, on an
 * idle processor, which takes longer than all the rest. So where it pays, both stay on one. */
#pragma once

#include <sched.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    pid_t caller;
    uint64_t streak; /* calls in a row that this thread has made */
    uint64_t calls;
    int64_t window_start;
    bool is_dense;
    bool is_pinned; /* the broker, whose own processors are `ours` */
    cpu_set_t ours, here, theirs;
} Pace;

/* For each call. */
void pace_note(Pace *pace, pid_t caller);
/* Whether the caller is now kept on the broker's processor. If so, pace_release has to follow
 * before its call returns. */
bool pace_hold(Pace *pace);
void pace_release(Pace *pace);
