/* Works out what a run changed in one git folder, epoch by epoch, and what that was before. */
#pragma once

#include "undo/git_images.h"
#include "undo/git_items.h"

/* Values are as in GitItems, and NULL for none. */
typedef struct {
    const char *name, *now, *target;
    const char *why; /* it does not go back, or not all the way */
    size_t depth;    /* of a stash that comes back: how many were older */
} GitChange;
typedef LIST(GitChange) GitChanges;

/* The repository's own git folder, or that of a linked worktree. */
typedef struct {
    const char *folder;
    bool wrecked;       /* git cannot read it, so it is undone file by file */
    bool stays;         /* somebody else has moved its HEAD, or it is another worktree's */
    const char *unread; /* if set, why a part of what the run did is missing here */
    GitChanges refs, stashes, index;
    GitChanges stash_list; /* as it is now, oldest first */
} GitPlan;
typedef LIST(GitPlan) GitPlans;

/* Where the run last saw HEAD; all are NULL if it never used the folder. */
typedef struct {
    const char *head, *commit;
    const char *first_commit; /* where it first saw it; only if HEAD is no longer `head` */
} LastSeen;

/* Sets all of the plan but `stays`. */
void git_changes_find(const Images *images, GitPlan *plan, LastSeen *seen);
/* Keeps what would come to name an object that has since been pruned. */
MUST_USE bool git_changes_check_objects(const Images *images, GitPlan *plan);

static inline bool git_change_goes_back(const GitChange *change) {
    return !text_is(change->now, change->target);
}

static inline void git_change_keep(GitChange *change, const char *why) {
    if (git_change_goes_back(change))
        *change = (GitChange){change->name, change->now, change->now, why};
}
