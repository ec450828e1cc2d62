/* Host groups, such as @github. In network.allow a group stands as an item whose text starts with
 * '@', until run/registries.h replaces it with its rules. */
#pragma once

#include "policy/values.h"

/* Each as "@NAME", sorted. */
Texts group_names(void);
/* Fails, listing the groups, unless `text` is "@NAME" of one. */
MUST_USE bool group_check(const char *text);
/* Adds the rules of a group of profiles/groups.toml. */
MUST_USE bool group_add(const char *text, Policy *policy);
