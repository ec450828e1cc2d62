/* Path patterns as in gitignore. Matching takes time in proportion to pattern times path. */
#pragma once

#include "base/text.h"

enum { GLOB_SIZE_MAX = 4096 };

typedef struct {
    const char *body; /* without "!", the leading slash and the trailing one */
    const char *last; /* its last part */
    bool negated, folders_only;
    bool anchored; /* it holds a slash, so it is matched from the top; else against the name */
    /* These turn most paths away before any matching. */
    char first, final;   /* the bytes at the two ends of every name that matches; 0 for any */
    const char *literal; /* every path that matches holds this text */
} Glob;

MUST_USE bool glob_parse(const char *pattern, Glob *out);
/* `path` is relative, with no trailing slash. Only the path itself is judged, not its parents. */
bool glob_matches(const Glob *glob, const char *path, bool folder);
/* Whether it could match something below this folder. */
bool glob_reaches_below(const Glob *glob, const char *folder);
/* One part of a pattern against one name: *, ?, [...] and backslash. */
bool glob_matches_name(const char *pattern, const char *name);
/* A pattern that matches exactly this text. */
const char *glob_quote(const char *text);
