/* Work that waits, done in a copy of this process so that the event loop goes on. */
#pragma once

#include "base/loop.h"
#include "base/message.h"

/* The caller's; it starts zeroed. */
typedef struct {
    Watch watch;
    pid_t pid;
    void (*done)(void *owner, const Message *result);
    void *owner;
} Job;

/* `work` runs with no descriptor but the standard three. `done` gets its fields, or NULL and the
 * error message; it may be called before this returns. */
void job_start(Job *job, bool (*work)(void *owner, Texts *result),
               void (*done)(void *owner, const Message *result), void *owner);
bool job_running(const Job *job);
/* Ends it without calling `done`. */
void job_cancel(Job *job);
/* Waits up to `ms` for it to finish by itself. */
void job_await(Job *job, int ms);
