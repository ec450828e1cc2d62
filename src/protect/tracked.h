/* What can be believed of git's word that it tracks a file. A box can write the index. */
#pragma once

#include "base/map.h"
#include "plan/plan.h"
#include "policy/paths.h"

typedef struct {
    const Plan *plan;
    const Rules *rules;
    Map users_paths; /* by real git folder, to a Map of what history_lasting_paths gives */
    Map judged;      /* by a file's hash and real path; NULL if it may hold a secret */
} Tracked;

/* What the index has for the file at `real`. The box can ask its own git for the same. */
MUST_USE bool tracked_content(const Tracked *tracked, const char *real, Bytes *out);
/* The same by another index, which lies in a folder of hako's own, unless `tree` is NULL. */
typedef struct {
    const char *file, *tree;
} OtherIndex;
MUST_USE bool tracked_content_by(const Tracked *tracked, const char *real, OtherIndex index,
                                 Bytes *out);
/* Whether the user's own commits have a masked name at this path, and none of them removed it. */
bool tracked_by_user(Tracked *tracked, const char *real);
/* The same for the workspace's own repository. */
bool tracked_in_workspace(Tracked *tracked, const char *real);
/* Whether the user may have put a secret into such a file since. */
bool tracked_has_secret_edit(Tracked *tracked, const char *real);
/* Whether a mask that matches the file leaves it open: it is no secret, or git has its content, but
 * for plain settings of the user's. */
bool tracked_spares(Tracked *tracked, const Rule *rule, const char *real);
void tracked_forget(Tracked *tracked);
