/* Single paths of the store of held changes, for a box whose broker holds each change as it is
 * made. */
#pragma once

#include "files/files.h"
#include "held/held.h"

typedef struct {
    mode_t copy, host; /* 0 if absent */
    uint64_t inode;    /* of the copy */
    bool held;
    bool host_is_base; /* the host has not changed since the copy was made */
    bool has_base;     /* the copy was made from a file of the host's */
} HeldEntry;

MUST_USE bool held_look(Held held, const char *path, HeldEntry *out);
/* Gives the box's copy a new inode with this content, or with NULL removes it. */
MUST_USE bool held_write(Held held, const char *path, const NewFile *file);
/* Makes this the host's version, if the host has not changed meanwhile; a mode of 0 removes it.
 * `in_place` keeps the inode if it can, and with it a box's mount. */
MUST_USE bool held_accept(Held held, const char *path, Bytes content, mode_t mode, bool in_place);
/* Forgets all that is at or below the path, and removes a stub there. */
MUST_USE bool held_drop(Held held, const char *path);
/* Follows a folder that has been moved. */
MUST_USE bool held_move(Held held, const char *from, const char *to);

/* While `*fd` is open, the stubs stay. It does nothing if that is open already. */
MUST_USE bool held_join_stubs(Held held, int *fd);
/* Notes a stub, or a folder that was made for stubs and goes with them if it is then empty. */
MUST_USE bool held_note_stub(int stubs, const char *path, bool is_folder);
MUST_USE bool held_make_stub(Held held, const char *path);
/* Whether a box has made stubs, and no run has removed them since. */
bool held_has_stubs(Held held);
/* Unless a box uses them. */
MUST_USE bool held_remove_stubs(Held held);
/* The same outside a run. The next one still finds that a killed run has left changes unjudged. */
MUST_USE bool held_tidy_stubs(Held held);
