/* Shows a box its own version of single files: the held copy is mounted on the host's file, or on
 * an empty stub where the host has none. Mounts only show; the broker is what keeps writes away. */
#pragma once

#include "box/launch.h"
#include "protect/search.h"

typedef struct {
    bool mounted;
    uint64_t inode; /* of the copy; 0 if the file is shown as removed */
    bool touched;   /* the box has changed it in this run */
    bool unsettled; /* since it was last judged */
    uint64_t head;  /* where git's HEAD was when its removal was last judged */
} Cover;

typedef struct {
    const Share *share;
    const Box *box;
    Map covers;  /* by path */
    Map made;    /* guarded folders that the host did not have */
    Map removed; /* and those that only the host still has, if the value is not NULL */
    int stubs;   /* see held_join_stubs; -1 before the first */
    uint64_t removed_names, copied_names;                  /* see protocol/broker.h */
    bool (*may_hide)(const void *owner, const char *path); /* whether a mask matches it */
    const void *owner;
} View;

/* Whether the box sees the held version. One that is no longer held, and that the host has changed
 * since, is taken away first. */
bool view_covers(View *view, const char *path);
/* Whether anything is mounted there, by the plan too. */
bool view_has_mount(const View *view, const char *path);
/* Call it where the host's file may have been replaced. True if a bare box now sees another. */
bool view_catch_up(const View *view, const char *path);
/* Mounts what the store now has for each path. */
MUST_USE bool view_show(View *view, Texts paths);
MUST_USE bool view_lift(View *view, const char *path);
/* NULL unless the path has been shown. */
Cover *view_cover(const View *view, const char *path);
/* An O_PATH descriptor of what the box has at the path. Records no message. */
MUST_USE int view_open(const View *view, const char *path);
/* After the box has moved a folder. */
MUST_USE bool view_move(View *view, const char *from, const char *to);
/* After the box has ended: takes the stubs away, unless another box uses them. */
MUST_USE bool view_end(View *view);
