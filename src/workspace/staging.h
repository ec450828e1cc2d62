/* Reads git's index, in versions 2 to 4 and with either hash. A box can write it. */
#pragma once

#include "base/text.h"

enum { STAGING_SIZE_MAX = 512 << 20 };

/* Appends each path, terminated, to `paths`; and its mode, object and stage to `objects`, which may
 * be NULL. False, with nothing appended and no message, if it is no index. */
MUST_USE bool staging_read(Bytes index, Buffer *paths, Buffer *objects);
/* Whether two indexes differ in no more than the file times that `git status` refreshes. */
bool staging_same(Bytes a, Bytes b);
