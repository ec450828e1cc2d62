/* Decisions about a program that is about to start. They are a guard rail and not a wall: another
 * program can do the same work. */
#pragma once

#include "policy/network.h"

bool commands_have_rules(const Policy *policy);
/* `names` are the file names that the program goes by, and `arguments` what follows argv[0]. The
 * run's own command is `exempt` from the allow list. */
Verdict commands_judge(const Policy *policy, Texts names, Texts arguments, bool exempt);
