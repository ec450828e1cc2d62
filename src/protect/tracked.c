#include "protect/tracked.h"

#include "base/sha.h"
#include "git/history.h"
#include "protect/stand_in.h"
#include "reader/parse.h"

enum { CONTENT_MAX = 16 << 20, GIT_SECONDS = 10 };

/* A draft has a copy of the workspace's. */
static bool shows_objects(const Plan *plan, const char *common) {
    const char *objects = path_join(common, "objects");
    return plan_shows(plan, objects) || (text_is(common, plan->request->place.repository) &&
                                         plan_mount_at(plan, objects)->judged);
}

bool tracked_content_by(const Tracked *tracked, const char *real, OtherIndex index, Bytes *out) {
    const char *top = place_work_tree_of(real, NULL), *git_dir, *common;
    Git git;
    TRY(top && place_git_dirs(top, &git_dir, &common) && shows_objects(tracked->plan, common) &&
        history_git_for(&tracked->plan->request->place, top, &git));
    git.seconds_max = GIT_SECONDS; /* the box waits meanwhile */
    if (index.tree) {
        git = git_sharing(git, index.tree, false);
        PUSH(&git.variables, text_format("GIT_INDEX_FILE=%s", index.file));
    }
    return git_run(&git, TEXTS("cat-file", "blob", text_format(":0:%s", path_below(real, top))),
                   NO_INPUT, out);
}

bool tracked_content(const Tracked *tracked, const char *real, Bytes *out) {
    return tracked_content_by(tracked, real, (OtherIndex){0}, out);
}

/* NULL unless the user tracks the file. */
static const Map *users_commits(Tracked *tracked, const char *top, const char *real) {
    const char *git_dir, *common;
    TRY(top && place_git_dirs(top, &git_dir, &common));
    if (!map_has(&tracked->users_paths, common)) {
        map_put(&tracked->users_paths, common, allocate(sizeof(Map)));
        history_lasting_paths(&tracked->plan->request->place, tracked->rules, common,
                              map_get(&tracked->users_paths, common));
    }
    const Map *commits = map_get(&tracked->users_paths, common);
    return map_has(commits, path_below(real, top)) ? commits : NULL;
}

bool tracked_by_user(Tracked *tracked, const char *real) {
    return users_commits(tracked, place_work_tree_of(real, NULL), real);
}

/* Below the workspace, a box can make any folder the top of a work tree. */
static const Map *workspaces_commits(Tracked *tracked, const char *real) {
    const char *top = place_work_tree_of(real, NULL);
    return text_is(top, tracked->plan->request->place.workspace) ? users_commits(tracked, top, real)
                                                                 : NULL;
}

/* Each content is judged once, since the box could try guesses in the index. */
static bool is_no_secret(Tracked *tracked, const char *real) {
    Bytes content, indexed;
    TRY(read_beneath(AT_FDCWD, real, CONTENT_MAX, &content));
    const char *key = text_format("%s %s", sha256_hex(content), real);
    if (map_has(&tracked->judged, key))
        return map_get(&tracked->judged, key);
    const Map *commits = workspaces_commits(tracked, real);
    const char *path = commits ? path_below(real, tracked->plan->request->place.workspace) : NULL;
    bool spared =
        (commits && history_lasting_version(commits, path, content)) ||
        (tracked_content(tracked, real, &indexed) &&
         (bytes_equal(content, indexed) || (commits && parse_edit_is_plain(indexed, content))));
    map_put(&tracked->judged, key, spared ? tracked : NULL);
    return spared;
}

bool tracked_in_workspace(Tracked *tracked, const char *real) {
    return workspaces_commits(tracked, real);
}

bool tracked_has_secret_edit(Tracked *tracked, const char *real) {
    return stand_in_looks_secret(real) && workspaces_commits(tracked, real) &&
           !is_no_secret(tracked, real);
}

bool tracked_spares(Tracked *tracked, const Rule *rule, const char *real) {
    return !stand_in_is_due(rule, real) &&
           (!stand_in_looks_secret(real) || is_no_secret(tracked, real));
}

void tracked_forget(Tracked *tracked) {
    EACH (paths, tracked->users_paths)
        map_free(paths->value);
    map_free_all(&tracked->users_paths);
    map_free(&tracked->judged);
}
