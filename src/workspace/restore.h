/* Carries out an undo's steps. No link is followed, nothing is written in place, and what was
 * written to since the last snapshot is not replaced. */
#pragma once

#include "workspace/undo_plan.h"

/* A file is complete under a name that starts like this before it is renamed into place. */
#define RESTORE_DRAFT ".hako-undo-"

MUST_USE bool restore_steps(const Store *store, const char *workspace, Steps tops);
