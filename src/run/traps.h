/* Calls that the box's seccomp filter hands to the supervisor before they run. A program can
 * change a call's arguments after they were read here, so a trap adds names and convenience to the
 * wall, and is never what holds it up. */
#pragma once

#include "run/run.h"

MUST_USE bool traps_start(Run *run);
/* Lets a call that was held go ahead. */
void traps_continue(uint64_t token);
/* The file name of the program that a process runs; empty if it is gone. */
void traps_program_name(pid_t pid, char *out, size_t size);
