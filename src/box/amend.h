/* Looks into a running box from outside, and adds mounts to it. */
#pragma once

#include "box/launch.h"

/* Covers and shares, in the order given. A target that is gone is no error. */
MUST_USE bool box_amend(const Box *box, Mounts mounts);
bool box_has_mount_at(const Box *box, const char *inside);
/* Whether a process of the box has this file open. */
bool box_holds_open(const Box *box, const struct stat *file);
void box_kill(const Box *box);
