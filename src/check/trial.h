/* One run of the probes against fresh decoys. */
#pragma once

#include "check/decoys.h"

typedef struct {
    const char *problem; /* why the probe was not tried, or NULL */
    const char *target, *got;
    int error;
    bool reached;
} Attempt;

typedef struct {
    Attempt of[PROBE_COUNT];
} Trial;

extern const char *const probe_names[PROBE_COUNT];

/* `command` ends with the probe program, and starts with a path. It fails if no probe answers. */
MUST_USE bool trial_run(Texts command, const char *home, const char *workspace, Trial *out);
