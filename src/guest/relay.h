/* The guest's end of the link: it gives each session pipes and a terminal, and speaks to init as
 * the supervisor would. */
#pragma once

#include "base/text.h"

typedef struct {
    int link;
    int init; /* the other end of INIT_CHANNEL */
    bool is_gvisor;
    const char *preload; /* a library for every program, or NULL */
} Relay;

/* Runs in a thread of its own, from now on. */
MUST_USE bool relay_start(Relay relay);
