/* The gateway reads bytes from the box while it runs outside, so it first gives up what it does
 * not need: it can read the system's files and use the network, and nothing more. */
#pragma once

#include "base/error.h"

MUST_USE bool gateway_confine(void);
