/* The questions of a run with --ask. They are answered over the control socket, or by
 * approval.command: never through anything that the box can reach. */
#pragma once

#include "format/json.h"
#include "run/run.h"

typedef struct {
    const char *kind;   /* "host", "request" or "command" */
    const char *text;   /* exactly what will happen; equal texts are one question */
    const char *reason; /* why it is asked */
    const char *host;   /* for a host: the rule that would allow it */
    json_t *details;    /* released here */
    /* It may be called before approvals_ask returns. `why` says why not. */
    void (*answered)(uint64_t token, bool allowed, const char *why);
    uint64_t token;
} Asking;

/* For a question's text: printable, and never the same for two different texts. */
const char *approvals_exact(const char *text);
MUST_USE bool approvals_check(const Plan *plan);
void approvals_start(const Run *run);
void approvals_ask(Asking asking);
/* `answer` is "once", "run", "always" or "no". */
MUST_USE bool approvals_answer(const char *id, const char *answer);
/* Those that wait for a person. */
json_t *approvals_waiting(void);
void approvals_stop(void);
