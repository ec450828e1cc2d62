/* The plan of the run that is checked, without the supervisor's other types. */
#pragma once

#include "box/plan.h"

MUST_USE const Plan *check_plan(const Request *request);
