/* Masks and denies: which findings become one, what the box reads in their place, and the memory
 * of them. A file that was hidden once stays hidden, wherever it moves and whatever git's index
 * says, for as long as the pattern that hid it is in force. */
#pragma once

#include "box/plan.h"
#include "workspace/survey.h"

/* Loads share->masked, follows what has moved, and adds all of it to the survey's findings. */
void masks_recall(Share *share, Survey *survey);
/* Only loads them. */
void masks_load(Share *share, const Rules *rules);
MUST_USE bool masks_save(const Share *share);

bool masks_remember_path(const Share *share, const char *path);
/* Whether something that was ever hidden is at or below this path, under whatever name. A copy of
 * it would be a new file, which nothing hides. */
bool masks_lie_in(const Share *share, const char *path);
/* Follows a renamed folder. */
void masks_move(Share *share, const char *from, const char *to);
/* The remembered mask at this path as a finding. */
MUST_USE bool masks_finding(const Share *share, const char *path, Finding *out);

/* Whether a finding of a mask or deny stands. If so it is remembered, and its mount is given. */
MUST_USE bool masks_decide(Share *share, const Finding *finding, Mount *out);

/* Covers what the policy's absolute patterns name outside the folders that the user shares: in the
 * system's or a toolchain's. Those are not walked, so "**" stands for one folder. */
void masks_plan_elsewhere(Plan *plan, const Rules *rules);
