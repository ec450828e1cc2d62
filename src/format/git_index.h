/* git's index, in versions 2 to 4 and with either hash. A box can write it. */
#pragma once

#include "base/bytes.h"

enum { GIT_INDEX_MAX = 512 << 20 };

/* Whether it lists this path. A damaged index lists nothing past the damage. */
bool git_index_lists(Bytes index, size_t hash_size, const char *path);
/* Appends each path, terminated. False, with nothing appended and no message, if it is no index. */
MUST_USE bool git_index_paths(Bytes index, Buffer *paths);
/* Whether two indexes differ in no more than the file times that `git status` refreshes. */
bool git_index_same(Bytes a, Bytes b);
