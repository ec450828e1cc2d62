/* Limits on the whole tree: exact with a cgroup, and otherwise as near as a user can get. */
#pragma once

#include "run/run.h"

/* How a limit would be held on this machine, in words. */
const char *limits_method(const Policy *policy, SettingId limit);

MUST_USE bool limits_start(Run *run);
/* When init is to end the box by itself, in case the supervisor is stopped; 0 for never. */
uint64_t limits_last_moment(const Run *run);
/* Once the box has ended. Sets the status if a limit ended it. */
void limits_stop(Run *run);
