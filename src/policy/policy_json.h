/* A policy as JSON. It holds no variable's value. */
#pragma once

#include "format/json.h"
#include "policy/policy.h"

/* Each key maps to {"value", "origin"}, or to an array of those for a list. */
json_t *policy_json(const Policy *policy, bool with_defaults);
