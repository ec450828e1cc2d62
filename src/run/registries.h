/* Turns the host groups into rules. Those of @npm and @conda come from the user's own configuration
 * of the tool, and never from a file that a project or a box could have written. */
#pragma once

#include "box/plan.h"

/* The request with rules and secrets in place of its groups. A process keeps one such request. */
MUST_USE const Request *registries_expand(const Request *request);
/* Gives the box the tools' configuration, without credentials. */
void registries_plan(Plan *plan);
/* Puts the placeholders into it, once the secrets have been fetched. */
void registries_fill(Plan *plan);

/* Where "@npm" or "@conda" leads for this user, a line for each host. */
MUST_USE bool registries_describe(const Place *place, const char *group, Texts *lines);
