/* git's index, versions 2 to 4. */
#pragma once

#include "base/bytes.h"

/* Whether it lists this path. A damaged index lists nothing past the damage. */
bool git_index_lists(Bytes index, size_t hash_size, const char *path);
