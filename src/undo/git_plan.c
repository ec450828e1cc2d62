#include "undo/git_plan.h"

#include "files/files.h"
#include "undo/git_paths.h"

#define IN_USE "other worktrees use it"

/* One worktree of the repository. */
typedef struct {
    GitPlan plan;
    LastSeen seen;
    const char *head; /* now; NULL if it cannot be read */
} Side;
typedef LIST(Side) Sides;

static GitChange *change_of(GitChanges changes, const char *name) {
    EACH (change, changes)
        if (text_is(change->name, name))
            return change;
    return NULL;
}

static const char *branch_of(const char *head) {
    return head ? text_after(head, SYMBOLIC) : NULL;
}

static bool is_kept(const GitChange *change) {
    return change && change->why && !git_change_goes_back(change);
}

static bool has_moved(const Images *images, const Side *side, GitChanges shared) {
    const GitChange *head = change_of(side->plan.refs, "HEAD"),
                    *branch = change_of(shared, branch_of(side->head));
    if (is_kept(head) || (!head && !text_is(side->head, side->seen.head)))
        return true;
    bool is_back = !text_is(side->head, side->seen.head);
    Git git = images_now(images, side->plan.folder);
    return branch ? is_kept(branch)
                  : !text_is(git_items_commit(&git),
                             is_back ? side->seen.first_commit : side->seen.commit);
}

/* What has been committed since stays in the index, so that it matches HEAD. */
static bool keep_committed(const Images *images, GitPlan *plan) {
    Git git = images_now(images, plan->folder);
    AUTO_MAP Map staged = {0};
    Bytes names = {0}, name;
    if (!plan->index.count || !git_items_commit(&git)[0])
        return true;
    TRY(git_run(&git, TEXTS("diff-index", "--cached", "--name-only", "-z", "HEAD", "--"), NO_INPUT,
                &names));
    while (take_until(&names, '\0', &name))
        map_put(&staged, bytes_text(name), NULL);
    EACH (change, plan->index)
        if (!map_has(&staged, change->name))
            git_change_keep(change, CHANGED_LATER);
    return true;
}

static bool is_the_runs(const Side *side, GitScope scope) {
    return text_is(side->plan.folder, scope.own) ||
           ((scope.by_author || !scope.own ||
             !text_is(git_common_of(scope.own), git_common_of(side->plan.folder))) &&
            (side->plan.index.count || change_of(side->plan.refs, "HEAD")));
}

static bool settle_side(const Images *images, GitScope scope, Side *side, GitChanges shared) {
    GitPlan *plan = &side->plan;
    bool is_ours = is_the_runs(side, scope);
    plan->stays = !is_ours || (side->seen.head && has_moved(images, side, shared));
    if (!plan->stays)
        return true;
    EACH (change, plan->refs)
        if (!text_after(change->name, "refs/"))
            git_change_keep(change, is_ours ? CHANGED_LATER : IN_USE);
    EACH (change, plan->index)
        if (!is_ours)
            git_change_keep(change, IN_USE);
    GitChange *branch = change_of(shared, branch_of(side->head));
    if (branch && branch->now) /* its files would seem changed */
        git_change_keep(branch, is_ours ? "it is checked out" : IN_USE);
    return keep_committed(images, plan);
}

/* Two snapshots cannot tell this worktree's work from that of the others. */
static void keep_shared(const Side *own, GitPlan *common) {
    const GitChange *head = change_of(own->plan.refs, "HEAD");
    EACH (change, common->refs)
        if (change->now && text_after(change->name, "refs/") &&
            !text_is(change->name, branch_of(own->seen.head)) &&
            !(head && text_is(change->name, branch_of(head->target))))
            git_change_keep(change, IN_USE);
    EACH (change, common->stashes)
        if (change->now)
            git_change_keep(change, IN_USE);
}

/* git cannot have both a ref and a folder of refs under one name. */
static bool keep_crossed(const Images *images, GitPlan *plan) {
    Git git = images_now(images, plan->folder);
    AUTO_GIT_ITEMS GitItems now = {0};
    EACH (change, plan->refs) {
        if (change->now || !change->target)
            continue;
        TRY(now.refs.count || git_items_refs(&git, false, &now));
        EACH (ref, now.refs) {
            if (!path_below(ref->key, change->name) && !path_below(change->name, ref->key))
                continue;
            const GitChange *other = change_of(plan->refs, ref->key);
            if (!other || other->target)
                git_change_keep(change, text_format("%s is in its way", ref->key));
        }
    }
    return true;
}

static Sides sides_of(const Images *images, GitScope scope) {
    const char *parts = path_join(images->common, "worktrees");
    Texts folders = TEXTS(images->common), names = {0};
    Sides sides = {0};
    ignore(files_names(AT_FDCWD, parts, &names));
    EACH (name, names)
        if (!texts_have(scope.going, path_join(parts, *name)))
            PUSH(&folders, path_join(parts, *name));
    EACH (folder, folders) {
        Side side = {{*folder, .wrecked = sides.count && sides.at->plan.wrecked}};
        Git git = images_now(images, *folder);
        if (!side.plan.wrecked)
            git_changes_find(images, &side.plan, &side.seen);
        side.head = side.plan.wrecked ? NULL : git_items_head(&git);
        PUSH(&sides, side);
    }
    return sides;
}

/* A repository is no wreck just because this git is broken, or too old for it. */
static bool check_git(const Images *images) {
    Git git;
    EACH (stretch, images->stretches)
        if (text_is(stretch->path, path_join(images->common, "config")) && stretch_changes(stretch))
            return git_run(&images->git, TEXTS("--version"), NO_INPUT, NULL);
    return images_then(images, images->common, 0, false, &git) &&
           git_run(&git, TEXTS("rev-parse", "--git-dir"), NO_INPUT, NULL);
}

bool git_plan(const Images *images, GitScope scope, GitPlans *out) {
    Sides sides = sides_of(images, scope);
    TRY(sides.at);
    GitPlan *common = &sides.at->plan;
    if (common->wrecked && !check_git(images))
        return fail_context("cannot read the repository at %s", images->common);
    EACH (side, sides) {
        TRY(git_changes_check_objects(images, &side->plan) && keep_crossed(images, &side->plan));
        if (!scope.by_author && sides.count > 1 && text_is(side->plan.folder, scope.own))
            keep_shared(side, common);
    }
    EACH (side, sides)
        TRY(side->plan.wrecked || settle_side(images, scope, side, common->refs));
    EACH (side, sides)
        PUSH(out, side->plan);
    return true;
}

static void show(const GitPlan *plan, const char *name, GitChanges changes, bool is_one,
                 Steps *out) {
    Step step = {STEP_KEEP, path_join(plan->folder, name),
                 .is_detail = !text_after(name, "refs/") && !text_among(name, "HEAD index")};
    EACH (change, changes) {
        step.why = change->why ? change->why : step.why;
        if (git_change_goes_back(change))
            step.kind = is_one && !change->target ? STEP_REMOVE : STEP_RESTORE;
    }
    if (step.kind != STEP_KEEP && step.why && !is_one)
        step.why = "in part";
    if (step.kind != STEP_KEEP || step.why)
        PUSH(out, step);
}

void git_plan_show(const GitPlan *plan, Steps *out) {
    EACH (change, plan->refs)
        show(plan, change->name, (GitChanges){change, 1}, true, out);
    show(plan, STASH, plan->stashes, false, out);
    show(plan, "index", plan->index, false, out);
    if (plan->unread)
        PUSH(out, (Step){STEP_KEEP, plan->folder, plan->unread});
}
