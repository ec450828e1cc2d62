/* The masked and guarded files of the user's own commits, by path and content. They are learned
 * before a box first writes to a git folder, and commits that appear from then until the last box
 * has left are never the user's. The state folder keeps them for each git folder, wherever it
 * moves.
 */
#pragma once

#include "base/map.h"
#include "git/run.h"
#include "policy/paths.h"

typedef struct {
    const Place *place;
    int git_folder, store, writing; /* descriptors */
    Map versions;                   /* "MODE ID PATH", and each "PATH" */
    Map ids;                        /* of contents, by their SHA-256 */
} History;

/* Before a box may write to the git folder at `real`. Without `rules`, nothing is learned. */
MUST_USE bool history_enter(const Place *place, const Rules *rules, const char *real, History *out);
/* After it has ended. What it wrote is noted as not the user's. */
void history_leave(History *history);
/* The same without running git. The user's commits since the last box are then not learned. */
void history_abandon(History *history);

/* A link's content is its target. */
bool history_has(History *history, const char *path, mode_t mode, Bytes content);
/* Whether some commit has a folder at the path, or else a file or link. */
bool history_has_kind(const History *history, const char *path, bool folder);
/* Adds the paths that the user's commits have and never removed. It needs no history_enter. */
void history_lasting_paths(const Place *place, const Rules *rules, const char *real, Map *out);
/* Whether one of those commits has this content at the path. It runs no git. */
bool history_lasting_version(const Map *lasting, const char *path, Bytes content);
/* Counts a version that the user has not committed as theirs, at a path that their commits have. */
void history_add(History *history, const char *path, mode_t mode, Bytes content);
/* Whether HEAD of the work tree at `top` lacks the path, and not by a commit of the box's alone. */
bool history_has_removal(History *history, const char *top, const char *path);

/* A git for the work tree at `top`, which sees none of its files. */
MUST_USE bool history_git_for(const Place *place, const char *top, Git *out);
