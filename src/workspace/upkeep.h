/* Keeps the masks and guards in place while the box runs. When the host replaces a file by rename,
 * the kernel drops the mount over it; and a file that the host creates has none yet. */
#pragma once

#include "workspace/covers.h"

/* `tell` gets lines for the summary. */
void upkeep_start(Covers *covers, const Plan *plan, const Box *box, void (*tell)(const char *line));
/* Whether the start has left part of a large tree unguarded. */
bool upkeep_is_behind(void);
/* Makes up for that now, if the box is about to write to a guarded path. */
void upkeep_hurry_for(const char *inside);
/* The box is about to create this path, or to rename something to it. */
void upkeep_before_creating(pid_t thread, long call, const char *path);
/* The last look, once the box has ended. */
void upkeep_stop(void);
