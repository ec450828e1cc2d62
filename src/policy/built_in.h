/* The files of profiles/, which the build puts into the program. */
#pragma once

typedef struct {
    const char *name; /* without ".toml" */
    const char *text;
} BuiltIn;

extern const BuiltIn built_in_files[]; /* ends with a zeroed one */

/* NULL if there is no such file. */
const char *built_in_text(const char *name);
