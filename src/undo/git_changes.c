#include "undo/git_changes.h"

#include <stdlib.h>

#include "undo/git_paths.h"

#define PRUNED "git has pruned what it was"

typedef struct {
    int64_t number;
    bool refs, index, has_head; /* the first two have changed */
} Epoch;
typedef LIST(Epoch) Epochs;

static int newest_first(const void *a, const void *b) {
    int64_t left = ((const Epoch *)a)->number, right = ((const Epoch *)b)->number;
    return (left < right) - (left > right);
}

static Epochs epochs_of(const Images *images, const char *folder) {
    Epochs epochs = {0};
    EACH (stretch, images->stretches) {
        const char *below = path_below(stretch->path, folder);
        if (!below ||
            git_role(below, S_ISDIR(stretch->before.mode | stretch->after.mode)) != GIT_STATE)
            continue;
        size_t i = epochs.count;
        while (i && epochs.at[i - 1].number != stretch->epoch)
            i--;
        if (!i)
            PUSH(&epochs, (Epoch){stretch->epoch});
        Epoch *epoch = &epochs.at[(i ? i : epochs.count) - 1];
        *(text_is(below, "index") ? &epoch->index : &epoch->refs) |= stretch_changes(stretch);
        epoch->has_head |= text_is(below, "HEAD");
    }
    if (epochs.count)
        qsort(epochs.at, epochs.count, sizeof *epochs.at, newest_first);
    return epochs;
}

/* The changes of one kind so far, with their places in the list. */
typedef struct {
    GitChanges *list;
    const Map *now;
    Map places;
} Chain;

static void go_back(Chain *chain, const char *name, const char *before, const char *after,
                    size_t depth) {
    if (text_is(before, after))
        return;
    if (!map_has(&chain->places, name)) {
        const char *now = map_get(chain->now, name);
        map_put(&chain->places, name, (void *)(uintptr_t)chain->list->count);
        PUSH(chain->list, (GitChange){text_copy(name), now, now});
    }
    GitChange *change = &chain->list->at[(uintptr_t)map_get(&chain->places, name)];
    if (change->why || text_is(change->target, before))
        return;
    if (text_is(change->target, after))
        *change = (GitChange){change->name, change->now, before, NULL, depth};
    else
        change->why = git_change_goes_back(change) ? CHANGED_MEANWHILE : CHANGED_LATER;
}

static void go_back_all(Chain *chain, const Map *before, const Map *after) {
    EACH (entry, *before)
        go_back(chain, entry->key, entry->value, map_get(after, entry->key),
                (size_t)(entry - before->at));
    EACH (entry, *after)
        if (!map_has(before, entry->key))
            go_back(chain, entry->key, NULL, entry->value, 0);
}

static bool read_items(const Images *images, const char *folder, const Git *git, Epoch what,
                       GitItems *out) {
    return (!what.refs || git_items_refs(git, !text_is(folder, images->common), out)) &&
           (!what.index || git_items_index(git, out));
}

static bool read_side(const Images *images, const char *folder, Epoch epoch, bool after,
                      GitItems *out) {
    Git git;
    return images_then(images, folder, epoch.number, after, &git) &&
           read_items(images, folder, &git, epoch, out);
}

static void follow(const Images *images, GitPlan *plan, Epochs epochs, const GitItems *now) {
    Chain chains[] = {
        {&plan->refs, &now->refs}, {&plan->stashes, &now->stashes}, {&plan->index, &now->index}};
    EACH (epoch, epochs) {
        AUTO_GIT_ITEMS GitItems before = {0}, after = {0};
        if (!epoch->refs && !epoch->index)
            continue;
        if (!read_side(images, plan->folder, *epoch, false, &before) ||
            !read_side(images, plan->folder, *epoch, true, &after)) {
            plan->unread = "git cannot read some of its earlier states";
            continue;
        }
        go_back_all(&chains[0], &before.refs, &after.refs);
        if (before.stashes_lost != after.stashes_lost || now->stashes_lost)
            PUSH(&plan->stashes, (GitChange){"", .why = PRUNED});
        else
            go_back_all(&chains[1], &before.stashes, &after.stashes);
        go_back_all(&chains[2], &before.index, &after.index);
    }
    for (size_t i = 0; i < COUNT(chains); i++)
        map_free(&chains[i].places);
}

void git_changes_find(const Images *images, GitPlan *plan, LastSeen *seen) {
    Epochs epochs = epochs_of(images, plan->folder);
    Epoch any = {0};
    const Epoch *first = NULL;
    Git git = images_now(images, plan->folder), then;
    AUTO_GIT_ITEMS GitItems now = {0};
    *seen = (LastSeen){0};
    EACH (epoch, epochs) {
        any = (Epoch){0, any.refs || epoch->refs, any.index || epoch->index};
        if (epoch->has_head && !seen->head &&
            images_then(images, plan->folder, epoch->number, true, &then))
            *seen = (LastSeen){git_items_head(&then), git_items_commit(&then)};
        first = epoch->has_head ? epoch : first;
    }
    const char *head = git_is_folder(presence_now, plan->folder) ? git_items_head(&git) : NULL;
    plan->wrecked = !head ||
                    (any.refs && !git_run(&git, TEXTS("rev-list", "--no-walk", "--quiet", "--all"),
                                          NO_INPUT, NULL)) ||
                    !read_items(images, plan->folder, &git, any, &now);
    if (plan->wrecked)
        return;
    if (first && !text_is(head, seen->head) &&
        images_then(images, plan->folder, first->number, false, &then))
        seen->first_commit = git_items_commit(&then);
    follow(images, plan, epochs, &now);
    EACH (stash, now.stashes)
        PUSH(&plan->stash_list, (GitChange){text_copy(stash->key), stash->value});
}

static bool is_whole(const Git *git, Texts ids) {
    return !ids.count || git_run(git,
                                 TEXTS("rev-list", "--objects", "--quiet",
                                       "--missing=allow-promisor", "--stdin", "--not", "--all"),
                                 bytes_of(text_format("%s\n", text_join(ids, "\n"))), NULL);
}

static const char *commit_needed(const GitChange *change, bool is_stash) {
    return !change->target || !git_change_goes_back(change) ? NULL
           : is_stash                                       ? change->name
           : text_after(change->target, SYMBOLIC)           ? NULL
                                                            : change->target;
}

static void check_commits(const Git *git, GitChanges changes, bool are_stashes) {
    Texts ids = {0};
    EACH (change, changes)
        if (commit_needed(change, are_stashes))
            PUSH(&ids, commit_needed(change, are_stashes));
    if (is_whole(git, ids))
        return;
    EACH (change, changes)
        if (commit_needed(change, are_stashes) &&
            !is_whole(git, TEXTS(commit_needed(change, are_stashes))))
            git_change_keep(change, PRUNED);
}

static Texts blobs_needed(const GitChange *change) {
    IndexStages stages = git_items_stages(git_change_goes_back(change) ? change->target : NULL);
    Texts ids = {0};
    EACH (stage, stages)
        if (!text_is(stage->mode, "160000") && !(stage->flags & (INDEX_INTENDED | INDEX_SKIPPED)))
            PUSH(&ids, stage->id);
    return ids;
}

static bool check_blobs(const Git *git, GitChanges changes) {
    AUTO_BUFFER Buffer asked = {0};
    AUTO_MAP Map missing = {0};
    Bytes answers, line, id;
    EACH (change, changes) {
        Texts ids = blobs_needed(change);
        EACH (each, ids)
            buffer_format(&asked, "%s\n", *each);
    }
    if (!asked.size)
        return true;
    TRY(git_run(git, TEXTS("cat-file", "--batch-check"), buffer_bytes(&asked), &answers));
    while (take_field(&answers, '\n', &line))
        if (take_field(&line, ' ', &id) && bytes_is(line, "missing"))
            map_put(&missing, bytes_text(id), NULL);
    EACH (change, changes) {
        Texts ids = missing.count ? blobs_needed(change) : (Texts){0};
        EACH (each, ids)
            if (map_has(&missing, *each))
                git_change_keep(change, PRUNED);
    }
    return true;
}

bool git_changes_check_objects(const Images *images, GitPlan *plan) {
    Git git = images_now(images, plan->folder);
    check_commits(&git, plan->refs, false);
    check_commits(&git, plan->stashes, true);
    return check_blobs(&git, plan->index);
}
