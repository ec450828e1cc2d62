/* The closing summary: what was blocked or went wrong, and what would mend it. */
#pragma once

#include "policy/layers.h"

typedef struct {
    bool blocked;        /* else it was allowed, and failed */
    const char *subject; /* a host, a request */
    const char *program; /* NULL if it is not known */
    const char *reason;
    const char *flags; /* that would allow it; NULL if none would */
} Trouble;

/* Repeats are counted. */
void summary_add(Trouble trouble);
/* One line, shown once. It goes into the log too, as a "note" or as `event`. */
void summary_note(const char *text);
void summary_note_as(const char *event, const char *text);

bool summary_has_blocked(void);
void summary_print(const Request *request);
