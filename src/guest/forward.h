/* Joins a port of the virtual machine's localhost to one of the box's, for --host-port and
 * --publish. */
#pragma once

#include "guest/settings.h"

/* Listens at once, and serves from threads. */
MUST_USE bool forward_start(Forward forward);
