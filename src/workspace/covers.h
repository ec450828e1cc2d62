/* The masks and guards of one run, over every folder that the user shares. */
#pragma once

#include "box/launch.h"
#include "workspace/journal.h"

typedef struct {
    Share share;
    Journal journal;
    Texts shadows;     /* guarded folders, which the box sees a copy of */
    Texts git_folders; /* that were there at the start */
} Covered;

typedef struct {
    const Place *place;
    Rules rules;
    LIST(Covered) shared;
    Texts hidden; /* the masked and denied paths, for the notice at the start */
    bool worktrees_outside;
} Covers;

/* Adds them to the plan, and the git folder of a linked worktree too. */
MUST_USE bool covers_plan(Plan *plan, Covers *out);
/* Before the box is built: copies the guarded folders, and writes down what is known. */
MUST_USE bool covers_prepare(Covers *covers, Plan *plan);
/* After it has ended. `created` is false if it is known to have created no file. */
void covers_finish(Covers *covers, bool created, Texts *lines);

/* Adds the mounts that guard an existing path of the host's, and pin the folders above it. A
 * folder's copy still has to be made. */
void covers_guard(const Covered *covered, const char *path, const char *why, Mounts *out);
