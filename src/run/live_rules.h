/* The hosts that were allowed or revoked while the run lives. */
#pragma once

#include "run/run.h"

void live_rules_start(const Run *run);
/* The run's policy with them, in the pool. */
const Policy *live_rules_policy(void);
/* Revoking is a deny rule, which a later allow of the same host takes back. */
MUST_USE bool live_rules_change(const char *host, bool allow, const char *origin);
