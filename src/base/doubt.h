/* Much of hako takes a failed look at a path to mean that nothing is there. That is wrong when the
 * machine is out of memory or descriptors, or a disk fails. So the functions that look note such a
 * failure, and whoever relies on having seen everything checks before acting. Each thread has its
 * own note. */
#pragma once

#include <sys/stat.h>

#include "base/error.h"

/* Whether a look that fails with this errno says nothing about the path. */
bool doubt_follows(int error);
/* Call it after a look has failed. Keeps errno, and is false. */
bool doubt_note(const char *path);
/* The same for a failure that has its message. It sets errno to EIO. */
bool doubt_note_failure(void);
bool doubt_pending(void);
/* Fails, with the noted errno, if a look was in doubt since the last check. */
MUST_USE bool doubt_check(void);

/* fstatat, noting any doubt. Records no message. */
MUST_USE bool stat_at(int dir, const char *path, int flags, struct stat *out);
