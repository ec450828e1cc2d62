#include "changes/landing.h"

#include "changes/commits.h"
#include "changes/operation.h"
#include "changes/staging.h"
#include "changes/uncommitted.h"
#include "review/frozen.h"

static const RefChange *change_of(const Landing *landing, const char *name) {
    EACH (ref, landing->pending->refs)
        if (text_is(ref->name, name))
            return ref;
    return NULL;
}

/* The box can have worked in the worktrees that lie in the workspace, and in no other. */
static bool is_used_elsewhere(const Landing *landing, const char *name) {
    const char *place = map_get(&landing->host.worktrees, name),
               *top = landing->pending->place->workspace;
    return place && !text_is(name, refs_target(landing->host.head)) && !path_below(place, top);
}

/* Moving such a branch would pull it from under the user's files. */
static bool is_in_use(const Landing *landing, const char *name) {
    const GitState *host = &landing->host;
    if (text_is(name, refs_target(host->head)))
        return landing->disturbed ||
               !(landing->switches || text_is(host->head, landing->pending->box.head));
    Texts rebases = TEXTS("rebase-merge/head-name", "rebase-apply/head-name");
    EACH (file, rebases)
        if (landing->disturbed && text_is(file_text(AT_FDCWD, path_join(host->git.dir, *file)),
                                          text_format("%s\n", name)))
            return true;
    return is_used_elsewhere(landing, name);
}

/* A ref cannot be where others have their folder, nor below another. */
static bool is_crowded_out(const Landing *landing, const char *name) {
    const GitState *start = &landing->pending->start, *box = &landing->pending->box;
    EACH (other, landing->host.refs)
        if ((path_below(name, other->key) || path_below(other->key, name)) &&
            !map_has(&box->refs, other->key) &&
            (!text_is(other->value, map_get(&start->refs, other->key)) ||
             is_in_use(landing, other->key)))
            return true;
    return false;
}

static bool may_move(const Landing *landing, const RefChange *ref) {
    const char *now = map_get(&landing->host.refs, ref->name);
    if (text_is(now, ref->after))
        return true;
    TRY(!is_in_use(landing, ref->name) && (now || !is_crowded_out(landing, ref->name)));
    return text_is(now, ref->before) ||
           (!text_after(ref->name, "refs/tags/") &&
            refs_descends(&landing->host.git, ref->after, now) &&
            (!ref->before || refs_descends(&landing->host.git, now, ref->before)));
}

/* The commit that a value of HEAD stands for once the refs have moved. */
static const char *commit_after(const Landing *landing, const char *head) {
    const char *branch = refs_target(head);
    const RefChange *ref = branch ? change_of(landing, branch) : NULL;
    return !branch                         ? head
           : ref && may_move(landing, ref) ? ref->after
                                           : map_get(&landing->host.refs, branch);
}

/* HEAD follows the box only if neither branch has a commit that the box's files lack. */
static bool may_switch(Landing *landing) {
    const GitState *start = &landing->pending->start, *box = &landing->pending->box,
                   *host = &landing->host;
    const char *from = refs_target(host->head), *to = refs_target(box->head);
    TRY(!text_is(box->head, start->head) && text_is(host->head, start->head) &&
        !landing->disturbed && !(to && is_used_elsewhere(landing, to)));
    landing->switches = true; /* so that the present branch is not in use */
    return text_is(commit_after(landing, box->head), box->commit) &&
           (!from || text_is(host->commit, start->commit) ||
            text_is(host->commit, map_get(&box->refs, from)) ||
            refs_descends(&landing->host.git, box->commit, host->commit));
}

bool landing_plan(Pending *pending, Landing *out) {
    const GitState *start = &pending->start, *box = &pending->box;
    *out = (Landing){0};
    if (!pending->git_failure && !box->git.program)
        return true;
    if (pending->git_failure)
        error_adopt(pending->git_failure);
    if (pending->git_failure || !commits_fetch(pending)) {
        error_prefix("the box's commits were not accepted, and nothing was changed");
        return fail_mend("to apply the files alone: hako apply%s -- .",
                         review_operand(pending->place));
    }
    out->pending = pending;
    TRY(git_state_read(pending->git, pending->place->repository, &out->host));
    out->disturbed = operation_disturbed(start, box, &out->host);
    out->switches = may_switch(out);
    bool same_branch = out->switches || text_is(out->host.head, box->head),
         same_commit =
             text_is(commit_after(out, out->switches ? box->head : out->host.head), box->commit);
    out->follows = same_branch && same_commit && !out->disturbed;
    out->stuck = !out->follows && operation_advanced(start, box);
    EACH (entry, start->index)
        map_put(&out->index_base, entry->key, entry->value);
    if (same_commit || out->stuck || text_is(start->commit, box->commit))
        return true;
    AUTO_MAP Map before = {0}, after = {0};
    TRY(git_state_tree(&box->git, start->commit, &before) &&
        git_state_tree(&box->git, box->commit, &after));
    Texts paths = keys_of_both(&before, &after);
    EACH (path, paths)
        if (!staged_same(map_get(&before, *path), map_get(&after, *path)))
            map_put(&out->index_base, *path, map_get(&after, *path));
    return same_branch || uncommitted_only(pending, &before, &after, &out->committed);
}

static bool ref_is_same(const GitState *a, const GitState *b, const char *name) {
    return !name || (text_is(map_get(&a->refs, name), map_get(&b->refs, name)) &&
                     text_is(map_get(&a->worktrees, name), map_get(&b->worktrees, name)));
}

bool landing_recheck(Landing *landing) {
    GitState *host = &landing->host, planned = *host;
    if (!landing->pending)
        return true;
    bool read = git_state_read(planned.git, landing->pending->place->repository, host),
         same = text_is(host->head, planned.head) && text_is(host->commit, planned.commit) &&
                !operation_differs(host, &planned) &&
                ref_is_same(host, &planned, refs_target(landing->pending->box.head));
    EACH (ref, landing->pending->refs)
        same &= ref->message || ref_is_same(host, &planned, ref->name);
    git_state_free(&planned);
    return read && (same || fail("your checkout has changed meanwhile: run hako apply again"));
}

static bool set_aside(const Landing *landing, const RefChange *ref, Texts *lines) {
    const char *name = text_after(ref->name, "refs/heads/"), *kind = "heads";
    if (!name && text_after(ref->name, "refs/")) {
        name = text_after(ref->name, "refs/");
        kind = "tags";
    }
    name = text_format("hako/%s/%s-%.7s", landing->pending->review.id, name ? name : "detached",
                       ref->after);
    PUSH(lines, text_format("%s %s on the host, and stays; the box's commits are at %s", ref->name,
                            is_in_use(landing, ref->name) ? "is in use" : "also moved", name));
    return git_run(&landing->host.git,
                   TEXTS("update-ref", text_format("refs/%s/%s", kind, name), ref->after), NO_INPUT,
                   NULL);
}

/* Plain moves are added to `orders`, which git carries out if each ref is still where it was. */
static bool apply_ref(const Landing *landing, const RefChange *ref, Buffer *orders, Texts *lines) {
    const char *now = map_get(&landing->host.refs, ref->name);
    if (text_is(now, ref->after))
        return true;
    if (!may_move(landing, ref)) {
        if (refs_is_id(ref->after))
            return refs_descends(&landing->host.git, now, ref->after) ||
                   set_aside(landing, ref, lines);
        PUSH(lines, text_format("%s moved or is in use on the host, and stays", ref->name));
        return true;
    }
    if (refs_target(now) || refs_target(ref->after))
        return refs_point(&landing->host.git, ref->name, ref->after, "hako apply");
    buffer_format(orders, "%s %s%s%s%s%s\n",
                  !now         ? "create"
                  : ref->after ? "update"
                               : "delete",
                  ref->name, ref->after ? " " : "", ref->after ? ref->after : "", now ? " " : "",
                  now ? now : "");
    return true;
}

static bool apply_refs(const Landing *landing, bool deleting, Texts *lines) {
    AUTO_BUFFER Buffer orders = {0};
    EACH (ref, landing->pending->refs)
        if (!ref->message && !text_is(ref->name, "HEAD") && deleting == !ref->after)
            TRY(apply_ref(landing, ref, &orders, lines));
    return !orders.size || git_run(&landing->host.git,
                                   TEXTS("update-ref", "--no-deref", "-m", "hako apply", "--stdin"),
                                   buffer_bytes(&orders), NULL);
}

static const char *short_name(const char *head) {
    const char *branch = head ? text_after(head, "ref: refs/heads/") : "HEAD";
    return branch ? branch : head;
}

static bool apply_head(const Landing *landing, Texts *lines) {
    const GitState *start = &landing->pending->start, *box = &landing->pending->box;
    if (landing->switches) /* `git switch -` reads this message */
        return refs_point(&landing->host.git, "HEAD", box->head,
                          text_format("checkout: moving from %s to %s", short_name(start->head),
                                      short_name(box->head)));
    if (text_is(landing->host.head, box->head))
        return true;
    if (!refs_target(box->head))
        return text_is(box->head, start->head) ||
               set_aside(landing, change_of(landing, "HEAD"), lines);
    if (!text_is(box->head, start->head) || !text_is(box->commit, start->commit))
        PUSH(lines, text_format("HEAD stays where it is on the host; the box's commits are on %s",
                                refs_target(box->head)));
    return true;
}

bool landing_apply(Landing *landing, Texts *lines) {
    const Pending *pending = landing->pending;
    if (!pending)
        return true;
    TRY(landing->stuck || staging_apply(pending, &landing->index_base, &landing->host, lines));
    /* "a" must go before "a/b" can come. */
    TRY(apply_refs(landing, true, lines) && apply_refs(landing, false, lines) &&
        refs_add_stashes(&pending->start, &pending->box, &landing->host) &&
        apply_head(landing, lines));
    if (landing->follows)
        return operation_apply(&pending->start, &pending->box, &landing->host);
    if (!landing->stuck && operation_advanced(&pending->box, &pending->start))
        PUSH(lines, "the box ended a git operation that you have worked in too; yours stays");
    return true;
}

static bool drop_stashes(const Landing *landing, bool cleanly, Texts *lines) {
    AUTO_MAP Map now = {0};
    Texts words = TEXTS("reflog", "delete", "--updateref", "--rewrite");
    const Stash *last = NULL;
    size_t dropped = 0;
    if (!landing->pending->start.stashes.count || !landing->host.stashes.count)
        return true;
    TRY(git_state_stashes(&landing->host.git, &now));
    EACH (entry, now) { /* the oldest go first, which leaves the others their numbers */
        last = entry->value;
        if (!map_has(&landing->pending->start.stashes, entry->key) ||
            map_has(&landing->pending->box.stashes, entry->key))
            continue;
        if (!cleanly)
            PUSH(lines, text_format("the box dropped %s, which is kept since not all was applied",
                                    path_name(last->selector)));
        PUSH(&words, last->selector);
        dropped++;
    }
    return !cleanly || !dropped ||
           git_run(&landing->host.git,
                   dropped < now.count ? words : TEXTS("update-ref", "-d", "refs/stash", last->id),
                   NO_INPUT, NULL);
}

bool landing_finish(Landing *landing, bool cleanly, Texts *lines) {
    const Pending *pending = landing->pending;
    if (!pending)
        return true;
    /* `git merge --abort` takes an entry without its file's times for a local change. */
    Git git = git_sharing(pending->git, pending->place->workspace, false);
    ignore(git_status(&git,
                      TEXTS("update-index", "-q", "--unmerged", "--ignore-submodules", "--refresh"),
                      NO_INPUT, NULL));
    return drop_stashes(landing, cleanly, lines);
}

bool landing_forget(Landing *landing) {
    Pending *pending = landing->pending;
    if (!pending || landing->stuck)
        return true;
    EACH (item, pending->items)
        TRY(!item->rebased || layer_rebase(item->layer, item->path, item->change.before));
    EACH (item, landing->committed)
        TRY(pending_forget(pending, item));
    return frozen_advance(&pending->review);
}

void landing_close(Landing *landing) {
    git_state_free(&landing->host);
    map_free(&landing->index_base);
}
