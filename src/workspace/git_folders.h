/* What in a git folder, and in its config, can make git on the host run a program. */
#pragma once

#include "base/path.h"
#include "format/git_config.h"

/* The control files, by their names and by their paths in a git folder. */
#define GIT_CONTROL_NAMES "hooks config config.worktree commondir gitdir alternates"
#define GIT_CONTROL_PATHS "hooks config config.worktree commondir gitdir objects/info/alternates"

/* A missing file is an empty config. No link is followed. */
MUST_USE bool git_read_config(int dir, const char *path, GitConfig *out);
bool git_setting_runs_programs(const GitSetting *setting);
/* Whether `after` differs only in branch tracking, identity and new https or ssh remotes. A remote
 * that `at_start` lacks counts as new. If not, the message names the key. */
MUST_USE bool git_edit_is_harmless(GitConfig at_start, GitConfig before, GitConfig after);
