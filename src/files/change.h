/* Changes to a tree, whatever holds them: a guard, a review, or the time since a checkpoint. */
#pragma once

#include <sys/types.h>

#include "base/text.h"

/* One state of one path. */
typedef struct {
    mode_t mode; /* type and permissions; 0 if the path is absent */
    /* The real path of a file (or link) with that content; open it with open_beneath. */
    const char *file;
    /* Of a regular file when it was looked at; 0 if they were not noted. */
    off_t size;
    int64_t modified;
} Version;

typedef struct {
    const char *path; /* relative to the workspace */
    Version before, after;
} Change;
typedef LIST(Change) Changes;
