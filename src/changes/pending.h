/* Everything in a workspace that awaits the user's decision: its review, and what guards hold. */
#pragma once

#include "changes/git_state.h"
#include "held/held.h"
#include "policy/paths.h"

/* A value is an object's id, "ref: NAME", or NULL if the ref is absent. */
typedef struct {
    const char *name; /* "HEAD", or one below refs/; each stash is a change of refs/stash */
    const char *before, *after;
    const char *message; /* of a stash */
} RefChange;
typedef LIST(RefChange) RefChanges;

typedef struct {
    Change change;          /* its path is the one that the user sees */
    const char *top, *path; /* where it belongs on the host */
    const Layer *layer;     /* of the review, if that holds it */
    bool held;              /* by a guard; with neither, it has happened already */
    bool unsure;            /* the base is not known, and `before` is what the host has now */
    const char *stamp;      /* see Touched */
    bool guarded, ignored;
    bool implied;     /* a folder that is made or removed along with what it holds */
    const char *risk; /* why it may run on the host, or NULL */
    bool rebased;     /* `before` is the box's own commit */
    bool gits_alone;  /* only its place among git's own files guards it */
    bool by_content;  /* it is guarded for nothing but what it holds */
    bool unasked;     /* it is guarded, and comes only if what is written is harmless */
    bool instructs;   /* it is part of the repository's unfinished operation, and would run */
} PendingItem;
typedef LIST(PendingItem) PendingItems;

typedef struct {
    const Place *place;
    Review review;
    Git git;            /* of the host's repository; `program` is NULL if git is missing */
    Git plain_git;      /* of no repository */
    PendingItems items; /* sorted by path */
    RefChanges refs;
    Texts git_notes;         /* what else the boxes did in git */
    GitState start, box;     /* without a program if they did nothing, or that cannot be read */
    const char *git_failure; /* why not */
    const char *scratch;
    int scratch_claim;
} Pending;

enum {
    PENDING_REVIEW = 1,
    PENDING_HELD = 2,
    PENDING_LOCKED = 4,
    PENDING_ALSO_DONE = 8, /* with the review's changes that the host has made too */
};

MUST_USE bool pending_load(const Place *place, int what, Pending *out);
/* Adds changes that have happened already, to be shown. */
void pending_add(Pending *pending, Changes changes);
void pending_close(Pending *pending);
#define AUTO_PENDING __attribute__((cleanup(pending_close)))

/* The guards that the review's boxes ran under. */
void pending_rules(const Pending *pending, Rules *out);
/* Sets `guarded`, `gits_alone`, `by_content`, `ignored` and `risk`. */
void pending_judge(Pending *pending);
/* Whether the boxes of the review did anything in git. */
bool pending_has_git_work(const Pending *pending);
/* "3 files, 1 ref". */
const char *pending_summary(const Pending *pending);
/* After an item was applied: it is no change any more. */
MUST_USE bool pending_forget(Pending *pending, const PendingItem *item);
/* Call it for parents first. */
MUST_USE bool pending_discard(Pending *pending, const PendingItem *item);

/* A private folder that lasts until pending_close. */
MUST_USE const char *pending_scratch(Pending *pending);
/* A git that has that folder and no repository. */
Git pending_scratch_git(const Pending *pending);
/* Fails, saying why, if there is no git to run. */
MUST_USE bool pending_need_git(const Pending *pending);

/* Whether git would take the folder for its own, if it had the entries of all these trees. */
bool looks_like_git_folder(Texts trees, const char *folder);
Version version_on_host(const PendingItem *item);
/* Whether its base is the host's own file, or a link to it, and has been written since the scan. */
bool pending_is_stale(const PendingItem *item);
