/* The system calls that a box may make. */
#pragma once

#include "box/plan.h"

/* Installs the allow list. `listener` receives the trapped calls; it is -1 if nothing is trapped,
 * or if an outer sandbox holds the one listener that a process tree can have. */
MUST_USE bool seccomp_enter_box(const Plan *plan, int *listener);
