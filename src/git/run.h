/* Running git on what a box wrote. It runs in a small box of its own (box/offline.h), which has the
 * system's programs and the folders that are named here. It gets an empty environment, no global or
 * system config, no hooks, no fsmonitor and no search for a repository. It does read the config in
 * `dir`: never name a folder whose config a box could have written. */
#pragma once

#include "plan/plan.h"

typedef struct {
    const char *program;
    const char *dir; /* the git folder; NULL for none */
    const char
        *work_tree;   /* also where git starts; may be NULL. It is empty unless it is shared. */
    const char *home; /* what "~" means in the config; may be NULL */
    Texts variables;  /* further "NAME=VALUE" */
    int lock;         /* if above 0, git finishes even if hako is killed, and holds this open */
    Mounts mounts;
    const char *libraries;         /* its own, which it could not find without /proc; may be NULL */
    uint64_t memory_max, file_max; /* as in a Program */
    int seconds_max;               /* 0 for no limit */
} Git;

/* Finds a git that no box could have written, and gives it no folder yet. */
MUST_USE bool git_find(const Place *place, Git *out);
/* Makes an empty git folder of hako's own, with this config. */
MUST_USE bool git_make_folder(const char *dir, const char *config);
/* A copy that also has this real path. */
Git git_sharing(Git git, const char *path, bool writable);
/* A copy that works on this repository, and can read those that it borrows objects from. */
Git git_in_repository(Git git, const Place *place, bool writable);

/* The exit status, or -1 if git could not be run; any but 0 records git's message. `out`, which
 * may be NULL, gets what it printed, terminated, in the pool. */
MUST_USE int git_status(const Git *git, Texts words, Bytes input, Bytes *out);
/* Whether that status is 0. */
MUST_USE bool git_run(const Git *git, Texts words, Bytes input, Bytes *out);
/* The first line that it prints ("" if none), or NULL if it fails. */
MUST_USE const char *git_line(const Git *git, Texts words);
/* Like git_status, from and to descriptors; -1 is /dev/null. */
MUST_USE int git_stream(const Git *git, Texts words, int input, int output);

#define NO_INPUT ((Bytes){0})
