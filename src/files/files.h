/* Listing, comparing and copying in trees that a box can write: held changes, reviews and
 * checkpoints all do so through here. No link is followed, nothing waits on a FIFO, and paths are
 * relative to a folder's descriptor, or absolute with AT_FDCWD. */
#pragma once

#include "base/path.h"
#include "files/change.h"

/* The type and permissions of a file, link or folder. Anything else counts as absent, which is 0.
 */
mode_t files_mode(int dir, const char *path, struct stat *info);
/* A box can take away the owner's rights, to hide what it wrote. This gives them back to an open
 * file or folder, and is false if it still lacks them. */
bool files_open_up(int fd, mode_t rights);
/* NULL if it is no link. */
const char *files_link_target(int dir, const char *path);
/* Whether both are absent, or have the same type, executable bit and content or link target. */
bool files_same(int dir_a, const char *a, int dir_b, const char *b);
/* The same, but false if either is absent. */
bool files_present_and_same(int dir_a, const char *a, int dir_b, const char *b);
/* In type, permissions and content. */
bool versions_same(Version a, Version b);
/* A text by which to recognise a moved file: of its size and its start. NULL for an empty file, for
 * what is no regular file, and for NULL. */
const char *files_fingerprint(const char *real);
/* Copies a file (as content_copy does) or a link to a new name in `parent`, with its times and
 * without setuid bits. It sets errno, and may leave a part of the copy. */
MUST_USE bool files_copy_new(int from_dir, const char *from, int parent, const char *name);
/* The same, but it makes the parents, and takes the place of a file or link at `to` in one step. */
MUST_USE bool files_copy(int from_dir, const char *from, int to_dir, const char *to);
/* What a file or link is to hold. */
typedef struct {
    int content;        /* a file to copy, with its times; -1 for an empty one */
    const char *target; /* if it is a link */
    mode_t mode;
} NewFile;
/* Like files_copy. */
MUST_USE bool files_put(NewFile file, int to_dir, const char *to);
/* Whether files_put gives such a name to a file until it is whole. */
bool files_is_draft(const char *name);
/* Adds the names in a folder, sorted. */
MUST_USE bool files_names(int dir, const char *path, Texts *out);
/* Adds the path of everything below `path` that is no folder; `path` itself if it is none. A
 * folder that its owner may not read is opened up. */
MUST_USE bool files_below(int dir, const char *path, Texts *out);
/* Names one state of one inode. */
const char *stamp_of(const struct stat *info);
/* The same by a real path. NULL if nothing is there, and for NULL. */
const char *stamp_at(const char *real);
