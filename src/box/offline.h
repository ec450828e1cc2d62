/* A small box for one of hako's own programs, such as git, when it reads what a box wrote. It has
 * the given mounts and nothing else: no other file, no network and no other process. */
#pragma once

#include "base/process.h"
#include "plan/plan.h"

enum { OFFLINE_NO_NAMESPACES = -2 };

/* What an installed program needs in order to run, with an empty /tmp. */
Mounts offline_mounts(const Place *place, const char *program);
/* Waits for the program, and gives its exit status. If it could not be run, that is
 * OFFLINE_NO_NAMESPACES where the machine forbids them, and otherwise -1. Unless `seconds` is 0,
 * it is killed after so many, which gives -1 too. */
MUST_USE int offline_run(Mounts mounts, const Program *program, int seconds);
/* The same behind Landlock, where what is not shared is closed instead of absent. */
MUST_USE int offline_run_bare(Mounts mounts, const Program *program, int seconds);
