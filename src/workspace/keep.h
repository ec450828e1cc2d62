/* Puts the mask or guard of one path back in a running box, and takes back what the box wrote to it
 * meanwhile. When that is done, and for which path, is upkeep's part. After a failed
 * look (base/doubt.h) these decide nothing, and the caller has to try again. */
#pragma once

#include "workspace/covers.h"

/* An `event` is inotify's mask, or 0 for a look. This further bit: it made this very path. */
enum { NAMED_NOW = 1 << 20 };

/* `tell` gets lines for the summary. */
void keep_start(Covers *covers, const Plan *plan, const Box *box, void (*tell)(const char *line));

void keep_mask(Share *share, const Finding *finding, bool rewritten);
/* A folder was renamed, and the masks in it. */
void keep_masks_moved(Share *share, const char *from, const char *to);
void keep_guard(Covered *covered, const char *path, uint32_t event);
/* Its control files, or `only` that one. */
void keep_git_folder(Covered *covered, const char *git_dir, const char *only, uint32_t event);
/* A cover of the plan that lies outside the shared folders. */
void keep_cover(Mount *mount);
/* False once the box has ended. */
bool keep_is_covered(const Share *share, const char *path);

/* Stores the masks, if they have changed. */
void keep_save_masks(void);
/* Every event so far has been handled, so the guarded files are as the host left them. */
void keep_settle(void);
/* Ends the run, with the last error as the reason. */
void keep_give_up(void);
/* The box has ended: nothing is laid from now on. */
void keep_end(void);
/* After the last events: brings back what a --nested box has removed. */
void keep_put_back(void);
