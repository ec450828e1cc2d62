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
/* The box is about to create something of this name, or to rename something to it. True if a
 * pattern knows the name: the second function then wants the whole path. */
MUST_USE bool upkeep_before_creating(pid_t thread, long call, const char *name);
void upkeep_before_creating_at(const char *inside);
/* The last look, once the box has ended. */
void upkeep_stop(void);
