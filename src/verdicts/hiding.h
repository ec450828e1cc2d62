/* Whether the file that the host now has at a path is hidden from the box, and what it reads. */
#pragma once

#include "verdicts/parts.h"

typedef enum {
    NO_MASK,  /* no pattern matches */
    NO_FILE,  /* the host has none there */
    SPARED,   /* git tracks it, or it is a certificate */
    BOXS_OWN, /* and is still as a box left it */
    HIDDEN,
    DENIED,
} Hiding;

/* The rule that matches the path, or that hid it under another name; NULL if there is none. */
const Rule *hiding_rule(const Kept *kept, const char *path, bool *denies);
/* A file that is hidden is remembered. */
Hiding hiding_judge(Kept *kept, const char *path);
/* Whether the held copy must not be shown. A run with --unmask can have made it from a secret,
 * which the host's present file need not have any more. */
bool hiding_bars_copy(Kept *kept, const char *path);
/* git looks at a tracked file's size before it opens it, so this is due when it reads its index. */
void hiding_look_for_edits(Judging *judging);
/* For a change of a file that is hidden or denied. */
Verdict hiding_refuse(const Kept *kept, Hiding hiding, const char *path, int error);
Verdict hiding_refuse_link(Kept *kept, const char *path);
/* Refuses to run a hidden program. */
Verdict hiding_run(Kept *kept, const char *path);
/* What a box reads in place of a hidden file. git gets no stand-in, which it would commit. */
Verdict hiding_stand_in(Kept *kept, const char *path, bool for_git);
/* Hides what a link with a masked name leads to. */
Verdict hiding_follow(Kept *kept, const char *path);
/* Gives git, in the work tree `top`, a list of what to ignore that also has the hidden files and
 * those that are shown as removed. `path` is the list. */
Verdict hiding_excludes(const Kept *kept, const char *path, const char *top);
/* The same for a .gitignore with an exception, which would outweigh that list. */
Verdict hiding_ignores(const Kept *kept, const char *path);
/* git opens that list only if it is there, so this makes an empty one when there is need. */
void hiding_make_excludes(const Kept *kept, const char *git_folder, const char *top);
