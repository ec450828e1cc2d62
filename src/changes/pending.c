#include "changes/pending.h"

#include <stdlib.h>
#include <string.h>

#include "base/claim.h"
#include "base/doubt.h"
#include "changes/operation.h"
#include "files/files.h"
#include "format/git_index.h"
#include "held/entries.h"
#include "held/stub.h"
#include "reader/parse.h"
#include "review/frozen.h"

static Version version_at(const char *file) {
    struct stat info;
    return stat_beneath(AT_FDCWD, file, &info) && !is_stub(&info)
               ? (Version){info.st_mode & (S_IFMT | 0777), file, info.st_size}
               : (Version){0};
}

Version version_on_host(const PendingItem *item) {
    return version_at(path_join(item->top, item->path));
}

bool pending_is_stale(const PendingItem *item) {
    Version base = item->change.before;
    struct stat info;
    if (item->stamp)
        return !S_ISDIR(base.mode) &&
               !text_is(stamp_at(path_join(item->top, item->path)), item->stamp);
    /* Not by the time of change, which each further link moves. */
    return S_ISREG(base.mode) && base.modified && stat_beneath(AT_FDCWD, base.file, &info) &&
           (info.st_size != base.size || nanoseconds(info.st_mtim) != base.modified);
}

const char *pending_scratch(Pending *pending) {
    if (pending->scratch)
        return pending->scratch;
    const char *all = path_join(place_workspace_state(pending->place), "scratch");
    const char *own = path_join(all, random_hex(8));
    TRY((pending->scratch_claim = claim_folder(own)) >= 0);
    return pending->scratch = own;
}

Git pending_scratch_git(const Pending *pending) {
    return git_sharing(pending->plain_git, pending->scratch, true);
}

bool pending_need_git(const Pending *pending) {
    return pending->git.program || git_find(pending->place, &(Git){0});
}

/* A box cannot work in a worktree that it does not see, but its git would prune that. */
static bool is_out_of_sight(const Place *place, const char *name) {
    const char *folder = text_format("%s/worktrees/%s", place->repository, name),
               *pointer = file_text(AT_FDCWD, path_join(folder, "gitdir"));
    Texts lines = text_split(pointer ? pointer : "", '\n');
    TRY(lines.count);
    const char *file = path_clean(path_join(folder, lines.at[0]));
    return !path_below(file, place->workspace) && file_exists(file);
}

/* Objects and the frozen state come over in git's terms, and logs and caches not at all. */
static bool is_plain_file(const Pending *pending, const char *real, bool removed) {
    const Place *place = pending->place;
    const char *own = path_below(real, place->git_dir), *rest = path_below(real, place->repository);
    /* A bare repository can hold its worktrees. */
    if (!rest ||
        (path_below(real, place->workspace) && path_below(place->workspace, place->repository)))
        return true;
    Texts parts = text_split(own ? own : rest, '/');
    return !removed && parts.count &&
           (text_among(parts.at[0],
                       "config config.worktree commondir gitdir hooks info modules lfs") ||
            (text_is(parts.at[0], "worktrees") && parts.count > 1 &&
             !is_out_of_sight(place, parts.at[1]))) &&
           !text_is(rest, "info/refs");
}

/* git notes the inodes of a draft's own files in the index of a submodule. */
static bool is_refreshed_index(const Layer *layer, const Touched *one) {
    POOL_SCOPE;
    Bytes before, after;
    return text_is(path_name(one->path), "index") &&
           strstr(path_join(layer->prefix, one->path), ".git/") && one->before.file &&
           one->after.file && read_beneath(AT_FDCWD, one->before.file, GIT_INDEX_MAX, &before) &&
           read_beneath(AT_FDCWD, one->after.file, GIT_INDEX_MAX, &after) &&
           parse_same_git_index(before, after);
}

static bool host_lost_git(const Pending *pending) {
    return !pending->place->git_dir && pending->review.began_with_git;
}

static bool add_layer(Pending *pending, const Layer *layer, int what) {
    TouchedList touched;
    const char *common;
    bool has_git = review_git_layer(&pending->review, &common);
    bool removed = frozen_repository_removed(&pending->review), lost = host_lost_git(pending);
    TRY(review_scan(&pending->review, layer, what & PENDING_LOCKED, &touched));
    EACH (one, touched) {
        PendingItem item = {{path_join(layer->prefix, one->path), one->before, one->after},
                            layer->top,
                            one->path,
                            layer,
                            .unsure = one->unsure,
                            .stamp = one->stamp};
        if ((has_git && !is_plain_file(pending, path_join(item.top, item.path), removed)) ||
            (lost && path_below(item.change.path, ".git")) ||
            (!one->unsure && versions_same(one->before, one->after)) ||
            is_refreshed_index(layer, one))
            continue;
        Version host = version_on_host(&item);
        item.change.before = one->unsure ? host : one->before;
        if (what & PENDING_ALSO_DONE || !versions_same(host, one->after))
            PUSH(&pending->items, item);
    }
    return true;
}

static void add_refs(Pending *pending) {
    const GitState *start = &pending->start, *box = &pending->box;
    Texts names = keys_of_both(&start->refs, &box->refs);
    EACH (name, names) {
        RefChange change = {*name, map_get(&start->refs, *name), map_get(&box->refs, *name)};
        if (!text_is(change.before, change.after))
            PUSH(&pending->refs, change);
    }
    names = keys_of_both(&start->stashes, &box->stashes);
    EACH (name, names) {
        const Stash *old = map_get(&start->stashes, *name), *new = map_get(&box->stashes, *name);
        if (!old != !new)
            PUSH(&pending->refs, (RefChange){"refs/stash", old ? old->id : NULL,
                                             new ? new->id : NULL, (old ? old : new)->message});
    }
    if (!text_is(start->head, box->head))
        PUSH(&pending->refs, (RefChange){"HEAD", start->head, box->head});
}

static void add_instructions(Pending *pending) {
    const char *common;
    const Layer *layer = review_git_layer(&pending->review, &common);
    EACH (entry, pending->box.operation) {
        const char *path = path_join(path_below(pending->place->git_dir, layer->top), entry->key),
                   *file = path_join(pending->box.git.dir, entry->key);
        if (!text_is(entry->value, map_get(&pending->start.operation, entry->key)) &&
            operation_runs(entry->key, file))
            PUSH(&pending->items,
                 (PendingItem){{path_join(layer->prefix, path),
                                version_at(path_join(pending->start.git.dir, entry->key)),
                                version_at(file)},
                               layer->top,
                               path,
                               layer,
                               .instructs = true});
    }
}

static size_t count_staged(const Pending *pending) {
    Texts paths = keys_of_both(&pending->start.index, &pending->box.index);
    size_t count = 0;
    EACH (path, paths) {
        const Staged *before = map_get(&pending->start.index, *path),
                     *after = map_get(&pending->box.index, *path);
        count += !staged_same(before, after) || staged_flags(before) != staged_flags(after);
    }
    return count;
}

/* A state that git cannot read must not keep the user from the files. */
static bool note_git_failure(Pending *pending, const char *why) {
    pending->git_failure = text_copy(why);
    PUSH(&pending->git_notes, "git work that cannot be read");
    return true;
}

static bool add_git_work(Pending *pending) {
    if (host_lost_git(pending))
        return note_git_failure(pending, "the workspace has no git repository any more");
    if (!frozen_changed(&pending->review))
        return true;
    TRY(pending_scratch(pending));
    if (!pending_need_git(pending) ||
        !git_state_of_review(&pending->review,
                             git_in_repository(pending_scratch_git(pending), pending->place, false),
                             pending->scratch, &pending->start, &pending->box))
        return note_git_failure(pending, error_text());
    add_refs(pending);
    add_instructions(pending);
    size_t staged = count_staged(pending);
    if (staged && text_is(pending->start.commit, pending->box.commit))
        PUSH(&pending->git_notes,
             text_format("%zu staged change%s", staged, staged == 1 ? "" : "s"));
    if (operation_differs(&pending->start, &pending->box))
        PUSH(&pending->git_notes, operation_advanced(&pending->start, &pending->box)
                                      ? "an unfinished git operation"
                                      : "the end of a git operation");
    return true;
}

bool pending_has_git_work(const Pending *pending) {
    return pending->refs.count || pending->git_notes.count;
}

static bool load_review(const Place *place, bool locked, Review *out) {
    TRY((locked ? review_lock : review_find)(place, out));
    if (!locked && frozen_needs_upgrade(out))
        TRY(review_lock(place, out));
    return frozen_upgrade(out);
}

static bool add_held(Pending *pending, const char *top, const char *prefix) {
    Changes changes = {0};
    Held held = held_of(pending->place, top);
    ignore(held_tidy_stubs(held)); /* the project may be read-only by now */
    TRY(held_list(held, &changes));
    EACH (change, changes)
        PUSH(&pending->items,
             (PendingItem){{path_join(prefix, change->path), change->before, change->after},
                           top,
                           change->path,
                           .held = true});
    return true;
}

static int compare_items(const void *a, const void *b) {
    const PendingItem *left = a, *right = b;
    int order = strcmp(left->change.path, right->change.path);
    return order ? order : right->held - left->held;
}

static void arrange(Pending *pending) {
    AUTO_MAP Map parents = {0};
    if (pending->items.count)
        qsort(pending->items.at, pending->items.count, sizeof(PendingItem), compare_items);
    EACH (item, pending->items)
        map_put(&parents, path_parent(item->change.path), NULL);
    EACH (item, pending->items) {
        mode_t before = item->change.before.mode, after = item->change.after.mode;
        item->implied =
            S_ISDIR(before | after) && !(before && after) && map_has(&parents, item->change.path);
    }
}

void pending_add(Pending *pending, Changes changes) {
    EACH (change, changes)
        PUSH(&pending->items, (PendingItem){*change, pending->place->workspace, change->path});
    arrange(pending);
}

bool pending_load(const Place *place, int what, Pending *out) {
    *out = (Pending){place, {place}};
    ignore(doubt_check()); /* it answers only for its own looks */
    if (what & PENDING_REVIEW)
        TRY(load_review(place, what & PENDING_LOCKED, &out->review));
    if (git_find(place, &out->plain_git))
        out->git = place->git_dir ? git_in_repository(out->plain_git, place, what & PENDING_LOCKED)
                                  : out->plain_git;
    out->git.lock = out->review.lock;
    for (size_t i = 0; i < out->review.layer_count; i++)
        TRY(add_layer(out, &out->review.layers[i], what));
    if (what & PENDING_LOCKED && out->review.exists)
        unlink(path_join(out->review.folder, "size"));
    TRY(add_git_work(out));
    if (what & PENDING_HELD)
        TRY(add_held(out, place->workspace, "") &&
            (path_below(place->repository, place->workspace) ||
             add_held(out, place->repository, ".git")));
    arrange(out);
    return doubt_check(); /* or a file that could not be seen would count as removed */
}

void pending_close(Pending *pending) {
    if (pending->scratch) {
        const char *failure = text_copy(error_text());
        ignore(remove_beneath(AT_FDCWD, pending->scratch));
        close_fd(&pending->scratch_claim);
        error_adopt(failure);
    }
    git_state_free(&pending->start);
    git_state_free(&pending->box);
    review_close(&pending->review);
}

const char *pending_summary(const Pending *pending) {
    size_t paths = 0, refs = pending->refs.count;
    EACH (item, pending->items)
        paths += !item->implied;
    Texts parts = TEXTS(text_format("%zu changed path%s", paths, paths == 1 ? "" : "s"));
    if (refs)
        PUSH(&parts, text_format("%zu git ref%s", refs, refs == 1 ? "" : "s"));
    EACH (note, pending->git_notes)
        PUSH(&parts, *note);
    return text_join(parts, " and ");
}

bool pending_forget(Pending *pending, const PendingItem *item) {
    return item->layer ? layer_rebase(item->layer, item->path, item->change.after)
                       : held_forget(held_of(pending->place, item->top), item->path);
}

bool pending_discard(Pending *pending, const PendingItem *item) {
    if (!item->layer)
        return pending_forget(pending, item);
    /* Where the base is not known, the host's version takes its place. */
    TRY(!item->unsure || layer_rebase(item->layer, item->path, item->change.before));
    return layer_restore(item->layer, item->path);
}
