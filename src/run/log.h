/* The run's log: the lines of its record between the first and the last. A repeat is counted, and
 * each kind of event has its own cap, so that a flood of one hides no other. */
#pragma once

#include "format/json.h"
#include "policy/policy.h"

typedef struct {
    const char *event;
    json_t *members;   /* released here; events with equal members are repeats */
    const char *group; /* a flood of different events in one group is folded; may be NULL */
    uint64_t sent, received;
    uint64_t repeats; /* how many more of the same it stands for */
} LogEvent;

/* `secrets` are values that no line may hold. */
void log_start(int fd, Texts secrets);
void log_event(LogEvent event);
void log_policy(const Policy *policy);
/* Every string of a line goes through this. Call it yourself before you shorten or quote one. */
const char *log_clean(const char *text);
/* Writes the counts that are still open. */
void log_stop(void);
