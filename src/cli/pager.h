/* Shows a diff. A pipe gets it byte for byte; a terminal gets it escaped, coloured and paged. */
#pragma once

#include "policy/place.h"

MUST_USE bool pager_show(const Place *place, Bytes diff);
