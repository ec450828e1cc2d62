/* The first stage of a connection: resolve the name, judge its addresses, and connect to one of
 * those very addresses, or ask the host's proxy to. */
#pragma once

#include "base/error.h"

/* Reads the host's settings, before the gateway confines itself. */
MUST_USE bool dial_prepare(void);
