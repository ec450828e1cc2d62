/* Init's first job: it builds the box around itself, and gives up its capabilities. */
#pragma once

/* Returns inside the whole wall. On failure it tells the supervisor, and exits. */
void build_box(void);
