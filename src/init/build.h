/* Init's first job: it builds the box around itself, and gives up its capabilities. */
#pragma once

#include "init/serve.h"

/* Returns inside the whole wall. On failure it tells the supervisor, and exits. */
Service build_box(void);
