#include "undo/undo_plan.h"

#include "base/message.h"
#include "undo/courses.h"
#include "undo/git_paths.h"
#include "undo/reach.h"

enum { POINTER_MAX = 4096 };

typedef struct {
    const UndoSources *sources;
    Courses courses;
    Map folders; /* of each folder that holds a course, its git folder or NULL */
    Texts going; /* git folders that the run made, and that are removed like any files */
    Texts heads; /* that the run put in a folder of the user's, which is no git folder for that */
} Planner;

static bool is_or_comes_back(const void *owner, const char *real) {
    const Planner *planner = owner;
    const Course *course = course_of(&planner->courses, real);
    return !texts_have(planner->heads, real) &&
           ((course && course->step.target.mode) || presence_now.has(NULL, real));
}

static const char *git_folder_at(Planner *planner, const char *real) {
    const char *parent = path_parent(real);
    if (!map_has(&planner->folders, parent)) {
        const char *folder = git_folder_of((Presence){is_or_comes_back, planner}, real);
        const Place *place = planner->sources->place;
        /* A bare repository can hold its worktrees. */
        bool is_work =
            folder && path_below(real, place->workspace) && !path_below(folder, place->workspace);
        map_put(&planner->folders, parent, is_work ? NULL : (void *)folder);
    }
    return map_get(&planner->folders, parent);
}

static GitRole role_of(const Course *course, const char *git_folder) {
    const Step *step = &course->step;
    return git_role(path_below(step->path, git_folder),
                    S_ISDIR(step->now.mode ? step->now.mode : step->target.mode));
}

static bool leads_to(const char *folder, Texts paths) {
    EACH (path, paths)
        if (path_below(*path, folder))
            return true;
    return false;
}

/* Whether nobody but the run has used the folder as a repository. */
static bool has_only_the_runs_state(const Planner *planner, const char *folder) {
    const Course *refs = course_of(&planner->courses, path_join(folder, "refs"));
    Texts names = TEXTS("HEAD", course_is_made(refs) ? "refs" : "refs/heads", "packed-refs",
                        "reftable", "index", "commondir");
    EACH (name, names) {
        const char *real = path_join(folder, *name);
        TRY(!presence_now.has(NULL, real) || courses_remove_all(&planner->courses, real));
    }
    return true;
}

static bool is_new_head(const Course *course) {
    return course_is_made(course) && text_is(path_name(course->step.path), "HEAD") &&
           git_is_folder(presence_now, path_parent(course->step.path));
}

static void find_stray_heads(Planner *planner) {
    EACH (head, planner->courses.all) {
        if (!is_new_head(head))
            continue;
        const char *folder = path_parent(head->step.path);
        const Course *of_folder = course_of(&planner->courses, folder);
        if (!course_is_made(of_folder) && has_only_the_runs_state(planner, folder))
            PUSH(&planner->heads, head->step.path);
    }
}

static void keep_unnamed(Planner *planner) {
    Texts paths = planner->sources->paths;
    EACH (course, planner->courses.all) {
        const Step *step = &course->step;
        if (paths.count && !path_is_among(step->path, paths) &&
            !(S_ISDIR(step->target.mode) && !S_ISDIR(step->now.mode) &&
              leads_to(step->path, paths)))
            course_keep(course, NULL);
    }
}

/* NULL if it is not known. */
static const char *work_tree_of(const char *git_folder) {
    Bytes content, line;
    if (text_is(path_name(git_folder), ".git"))
        return path_parent(git_folder);
    return read_beneath(AT_FDCWD, path_join(git_folder, "gitdir"), POINTER_MAX, &content) &&
                   take_field(&content, '\n', &line)
               ? path_parent(path_clean(path_join(git_folder, bytes_text(line))))
               : NULL;
}

static void keep_whole(Planner *planner, const char *folder, const char *why) {
    EACH (course, planner->courses.all)
        if (path_below(course->step.path, folder))
            course_keep(course, text_is(course->step.path, folder) ? why : NULL);
}

/* The user's `git gc` rewrites them, which is no work in that repository. */
static void remove_reflogs(const Planner *planner, const char *logs) {
    EACH (course, planner->courses.all)
        if (course_is_made(course) && course->step.now.mode && path_below(course->step.path, logs))
            course->step = (Step){STEP_REMOVE, course->step.path, .now = course->step.now,
                                  .seen = course->step.seen};
}

/* A repository or worktree that the run made goes whole, or stays whole. */
static void plan_new_repositories(Planner *planner, Texts *kept) {
    EACH (head, planner->courses.all) {
        const char *folder = path_parent(head->step.path);
        if (!is_new_head(head) || texts_have(planner->heads, head->step.path) ||
            path_is_among(folder, planner->going) || path_is_among(folder, *kept))
            continue;
        const char *top = work_tree_of(folder);
        const Course *of_top = top ? course_of(&planner->courses, top) : NULL;
        bool is_outside =
            top && !path_below(top, planner->sources->place->workspace) && folder_exists(top);
        if (!planner->sources->paths.count)
            remove_reflogs(planner, path_join(folder, "logs"));
        if (!is_outside && courses_remove_all(&planner->courses, folder)) {
            PUSH(&planner->going, folder);
            continue;
        }
        const char *why = planner->sources->paths.count ? NULL
                          : is_outside                  ? "its worktree is not covered"
                                                        : CHANGED_LATER;
        PUSH(kept, folder);
        keep_whole(planner, folder, why);
        if (!course_of(&planner->courses, folder))
            course_keep(head, why);
        if (course_is_made(of_top) && !planner->sources->paths.count)
            keep_whole(planner, top, why);
    }
}

/* The folders of the repositories and worktrees that go whole. */
static Texts new_checkouts(const Planner *planner) {
    Texts tops = {0};
    EACH (folder, planner->going) {
        const char *top = work_tree_of(*folder);
        const Course *course = top ? course_of(&planner->courses, top) : NULL;
        if (course_is_made(course))
            PUSH(&tops, top);
    }
    return tops;
}

static const GitPlan *plan_of(GitPlans plans, const char *git_folder) {
    EACH (plan, plans)
        if (text_is(plan->folder, git_folder))
            return plan;
    return NULL;
}

static bool is_undone_as_file(const Course *course, GitRole role, const GitPlan *plan) {
    const Step *step = &course->step;
    bool wrecked = !plan || plan->wrecked;
    switch (role) {
    case GIT_OBJECT:
        return step->kind == STEP_RESTORE &&
               (!step->now.mode || !S_ISDIR(step->target.mode) || wrecked);
    case GIT_PART:
        return wrecked && step->kind == STEP_RESTORE;
    case GIT_STATE:
    case GIT_DERIVED:
        return wrecked;
    case GIT_UNDER_WAY:
        return wrecked || !plan->stays;
    case GIT_LOCK:
        return step->kind == STEP_REMOVE;
    default:
        return true;
    }
}

/* A killed undo has only changed git's state towards where it is to go. */
static Stretches without_attempt(const UndoSources *sources) {
    AUTO_MAP Map epochs = {0};
    Stretches rest = {0};
    EACH (stretch, sources->of_attempt)
        map_put(&epochs, number_field((uint64_t)stretch->epoch), NULL);
    EACH (stretch, sources->stretches)
        if (!epochs.count || !map_has(&epochs, number_field((uint64_t)stretch->epoch)))
            PUSH(&rest, *stretch);
    return rest;
}

static bool has_unrestored_file(const Planner *planner, const Git *git, const char *top,
                                const char *stash) {
    Bytes lists[2] = {0}, name;
    if (!git_run(git,
                 TEXTS("diff-tree", "-r", "-z", "--name-only", text_format("%s^", stash), stash),
                 NO_INPUT, &lists[0]))
        return true;
    /* It has a third parent only if it has untracked files. */
    ignore(git_status(
        git, TEXTS("ls-tree", "-r", "-z", "--name-only", "--full-tree", text_format("%s^3", stash)),
        NO_INPUT, &lists[1]));
    for (size_t i = 0; i < COUNT(lists); i++)
        while (take_until(&lists[i], '\0', &name)) {
            const Course *course = course_of(&planner->courses, path_join(top, bytes_text(name)));
            if (course && course_falls_short(course))
                return true;
        }
    return false;
}

/* A stash of the run's can have the only copy of the user's work. */
static void keep_stashes(const Planner *planner, const Images *images, const GitPlan *plan) {
    const Place *place = planner->sources->place;
    const char *top =
        text_is(plan->folder, place->repository) ? place->workspace : work_tree_of(plan->folder);
    Git git = images_now(images, plan->folder);
    EACH (stash, plan->stashes)
        if (top && stash->now && !stash->target &&
            has_unrestored_file(planner, &git, top, stash->name))
            git_change_keep(stash, "it has a file that is not restored");
}

static bool plan_repositories(Planner *planner, Texts kept, GitPlans *out) {
    const UndoSources *sources = planner->sources;
    Texts commons = {0};
    Steps objects = {0};
    EACH (course, planner->courses.all) {
        const char *folder = git_folder_at(planner, course->step.path);
        if (!folder || path_is_among(folder, planner->going) || path_is_among(folder, kept) ||
            (sources->paths.count && !path_is_among(folder, sources->paths)))
            continue;
        if (!texts_have(commons, git_common_of(folder)) &&
            git_is_folder(presence_now, git_common_of(folder)))
            PUSH(&commons, git_common_of(folder));
        if (role_of(course, folder) == GIT_OBJECT && course->step.kind == STEP_RESTORE)
            PUSH(&objects, course->step);
    }
    EACH (common, commons) {
        Images images;
        size_t first = out->count;
        TRY(images_open(sources->place, sources->store, sources->scratch, *common,
                        without_attempt(sources), objects, &images) &&
            git_plan(&images,
                     (GitScope){sources->place->git_dir, planner->going, sources->by_author}, out));
        keep_stashes(planner, &images, &out->at[first]);
    }
    return true;
}

static void leave_to_git(Planner *planner, Texts kept, GitPlans plans) {
    EACH (course, planner->courses.all) {
        const char *folder = git_folder_at(planner, course->step.path);
        course->step.is_detail = folder != NULL;
        if (!folder || path_is_among(folder, planner->going) || texts_have(kept, folder))
            continue;
        const GitPlan *plan = plan_of(plans, folder);
        GitRole role = role_of(course, folder);
        /* Without a plan, it is a wreck unless only some of its files were named. */
        if (!is_undone_as_file(course, role, plan) ||
            (!plan && role != GIT_PLAIN && git_is_folder(presence_now, git_common_of(folder))) ||
            (course->step.kind == STEP_KEEP && role != GIT_PLAIN && role != GIT_STATE))
            course_keep(course, NULL);
    }
}

/* The user's `git gc` also rewrites the tables of a worktree that the run made. Work in it shows in
 * its index or its other files, so the tables count as the run's. */
static Stretches with_new_worktrees_tables(Stretches sorted) {
    Stretches all = {0};
    EACH (stretch, sorted) {
        Texts names = {0};
        PUSH(&all, *stretch);
        if (!stretch->before.mode && text_is(path_name(stretch->path), "reftable") &&
            text_is(path_name(path_parent(path_parent(stretch->path))), "worktrees"))
            ignore(reach_names(stretch->path, &names));
        EACH (name, names) {
            const char *table = path_join(stretch->path, *name);
            PUSH(&all, (Stretch){table, .after = state_now(table, NULL), .began = INT64_MAX});
        }
    }
    stretches_sort(all);
    return all;
}

bool undo_plan(const UndoSources *sources, UndoPlan *out) {
    Planner planner = {sources};
    Texts kept = {0};
    *out = (UndoPlan){0};
    courses_find(with_new_worktrees_tables(sources->stretches), sources->paths, &planner.courses);
    find_stray_heads(&planner);
    keep_unnamed(&planner);
    plan_new_repositories(&planner, &kept);
    bool planned = plan_repositories(&planner, kept, &out->repositories);
    leave_to_git(&planner, kept, out->repositories);
    if (!sources->paths.count)
        courses_keep_moved(&planner.courses, new_checkouts(&planner));
    courses_fit_together(&planner.courses);
    EACH (course, planner.courses.all)
        if (course->step.kind != STEP_KEEP || course->step.why)
            PUSH(&out->files, course->step);
    courses_free(&planner.courses);
    map_free(&planner.folders);
    return planned;
}

Steps undo_plan_show(const UndoPlan *plan) {
    Steps steps = {0};
    EACH (repository, plan->repositories)
        git_plan_show(repository, &steps);
    EACH (step, plan->files)
        PUSH(&steps, *step);
    return steps;
}
