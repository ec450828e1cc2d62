#include "broker/pace.h"

#include <time.h>

#include "base/io.h"

/* A caller that has been alone for so many calls probably leaves a processor idle. So do several
 * whose calls follow so closely that they mostly wait for the broker. */
enum { LONE_STREAK = 256, WINDOW_CALLS = 64, DENSE_GAP_NS = 120000 };

static bool pays(const Pace *pace) {
    return pace->is_dense || pace->streak >= LONE_STREAK;
}

static void unpin(Pace *pace) {
    if (pace->is_pinned)
        sched_setaffinity(0, sizeof pace->ours, &pace->ours);
    pace->is_pinned = false;
}

void pace_note(Pace *pace, pid_t caller) {
    pace->streak = caller == pace->caller ? pace->streak + 1 : 0;
    pace->caller = caller;
    if (++pace->calls % WINDOW_CALLS)
        return;
    unpin(pace); /* so that the kernel can move it */
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    pace->is_dense = nanoseconds(now) - pace->window_start < (int64_t)WINDOW_CALLS * DENSE_GAP_NS;
    pace->window_start = nanoseconds(now);
}

static bool pin(Pace *pace) {
    int processor = sched_getcpu();
    TRY(processor >= 0 && sched_getaffinity(0, sizeof pace->ours, &pace->ours) == 0);
    CPU_ZERO(&pace->here);
    CPU_SET((size_t)processor, &pace->here);
    return pace->is_pinned = sched_setaffinity(0, sizeof pace->here, &pace->here) == 0;
}

bool pace_hold(Pace *pace) {
    cpu_set_t both;
    TRY(pays(pace) && sched_getaffinity(pace->caller, sizeof pace->theirs, &pace->theirs) == 0 &&
        (pace->is_pinned || pin(pace)));
    CPU_AND(&both, &pace->here, &pace->theirs);
    return CPU_COUNT(&both) && sched_setaffinity(pace->caller, sizeof both, &both) == 0;
}

void pace_release(Pace *pace) {
    sched_setaffinity(pace->caller, sizeof pace->theirs, &pace->theirs);
    if (!pace->is_dense)
        unpin(pace);
}
