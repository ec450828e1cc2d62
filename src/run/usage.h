/* Measures a whole box from outside, through the box's own /proc. */
#pragma once

#include <stdint.h>

/* `root` is the box's. Init is not counted. */
uint64_t usage_tasks(int root);
/* Bytes of private and shared memory, and of temporary files. A result at or below `enough` may be
 * too high, because the exact measure is slow. */
uint64_t usage_memory(int root, uint64_t enough);
