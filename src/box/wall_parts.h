/* What the files of the stronger walls share. */
#pragma once

#include "box/wall.h"
#include "box/wall_protocol.h"

extern const Wall wall_gvisor, wall_vm;

/* The real path of the wall's program, which is added to the plan. */
MUST_USE const char *wall_find_program(Plan *plan, const char *name, const char *package);
/* Shows one of hako's helpers at `inside`. */
MUST_USE bool wall_add_helper(Plan *plan, const char *name, const char *inside);
/* Adds GUEST_SETTINGS, with these further lines. */
void wall_add_settings(Plan *plan, const char *more);
