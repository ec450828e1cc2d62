/* Paths as text: nothing here looks at a file. Results live in the pool. */
#pragma once

#include "base/text.h"

/* `name` alone if it is absolute or `folder` is empty. */
const char *path_join(const char *folder, const char *name);
/* The parent of "/" is "/", and of a bare name "". */
const char *path_parent(const char *path);
const char *path_name(const char *path);
/* An absolute path without ".", ".." and doubled slashes, by its text alone. */
const char *path_clean(const char *path);
/* What `path` is below `folder` ("" if they are the same), or NULL if it lies elsewhere. */
const char *path_below(const char *path, const char *folder);
/* Whether it is at or below one of these paths. */
bool path_is_among(const char *path, Texts folders);
/* The same, or none is named. */
bool path_is_selected(Texts named, const char *path);
