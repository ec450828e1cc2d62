/* What the modules of this folder share: one shared folder, as the supervisor keeps it for a box.
 */
#pragma once

#include "git/history.h"
#include "held/entries.h"
#include "protect/concern.h"
#include "protect/protection.h"
#include "protect/tracked.h"
#include "protocol/broker.h"
#include "record/summary.h"
#include "review/review.h"
#include "undo/touches.h"
#include "verdicts/view.h"

/* Of the whole run. */
typedef struct {
    const Plan *plan;
    Protection *protection;
    Summary *summary;
    Touches *touches; /* NULL without a checkpoint */
    struct Kept *first;
    Map histories; /* by the stamp of the git folder, to a History */
    Map configs;   /* real paths of git's config files, to their first text; NULL if the box's */
    Tracked tracked;
    Map edits_seen; /* stamps and real paths of tracked files that have been looked at for git */
    Map dotenvs;    /* stand-ins, by the stamp of the file */
    bool rules_changed; /* since the broker last had them */
    const Review *review;
} Judging;

typedef struct Kept {
    Judging *judging;
    Share *share;
    const ProtectedShare *planned;
    Concerns *concerns;
    View view;
    struct Kept *next;
    Map unedited; /* files that are shown as git has them, to that hash and the index's stamp */
} Kept;

typedef struct {
    VerdictKind kind;
    int value; /* the result, or the descriptor */
} Verdict;

#define GO ((Verdict){VERDICT_GO})
#define COVERED ((Verdict){VERDICT_COVERED})
#define TRY_AGAIN ((Verdict){VERDICT_AGAIN})
#define RESULT(error) ((Verdict){VERDICT_DONE, error})

static inline const Rules *rules_of(const Kept *kept) {
    return &kept->judging->protection->rules;
}

static inline const Place *place_of(const Kept *kept) {
    return kept->judging->protection->place;
}

static inline const char *real_path(const Kept *kept, const char *path) {
    return path[0] ? path_join(kept->share->top, path) : kept->share->top;
}

static inline bool is_guarded(const Kept *kept, const char *path, mode_t type) {
    return concern_guards(rules_of(kept), kept->concerns, (Entry){path, type});
}

/* Around what the supervisor itself changes on the host for the box. */
typedef struct {
    Touches *touches;
    size_t depth;
} Touching;

static inline Touching touching_begin(const Kept *kept, const char *path) {
    Touching touching = {kept->judging->touches, touches_depth(kept->judging->touches)};
    (void)touches_before(touching.touches, kept->share->top, real_path(kept, path), DEED_NAME);
    return touching;
}

static inline void touching_end(const Touching *touching) {
    touches_after(touching->touches, touching->depth, false);
}
#define TOUCHING(kept, path)                                                                       \
    __attribute__((cleanup(touching_end), unused)) Touching touching = touching_begin(kept, path)

/* held_accept, for a checkpoint to see. */
static inline bool accept_held(const Kept *kept, const char *path, Bytes content, mode_t mode,
                               bool in_place) {
    TOUCHING(kept, path);
    bool accepted = held_accept(kept->share->held, path, content, mode, in_place);
    view_catch_up(&kept->view, path);
    return accepted;
}
