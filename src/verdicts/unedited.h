/* A tracked file into which the user may have put a secret is shown as git has it. So git in the
 * box sees no change, and the file is open again once the edit is gone. */
#pragma once

#include "verdicts/parts.h"

/* For a file that is hidden. False if it is not of that kind, and needs an ordinary mask. */
bool unedited_show(Kept *kept, const Rule *rule, const char *path);
bool unedited_is_shown(const Kept *kept, const char *path);
/* Whether the index has changed since. Showing the file again catches up. */
bool unedited_is_outdated(const Kept *kept, const char *path);
/* For a file that is no longer hidden. */
void unedited_lift(Kept *kept, const char *path);
