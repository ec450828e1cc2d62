#include "changes/refresh.h"

#include <string.h>

#include "base/doubt.h"
#include "changes/rebasing.h"
#include "review/base.h"
#include "review/review.h"

#define DRAFTS_SIDE "the draft"
enum { MARKED_MAX = 64 << 20 };

typedef struct {
    Pending *pending;
    const Review *fresh;
    Map paths;    /* of the items, as the user sees them */
    Texts marked; /* paths */
    Texts left;   /* lines for the user */
} Refresh;

static const Layer *layer_for(const Refresh *refresh, const PendingItem *item) {
    return &refresh->fresh->layers[item->layer - refresh->pending->review.layers];
}

static bool copy_side(Version version, const char *copy) {
    return version.mode ? files_copy(AT_FDCWD, version.file, AT_FDCWD, copy) &&
                              (chmod(copy, 0600) == 0 || fail_errno("cannot change %s", copy))
                        : file_write(AT_FDCWD, copy, (Bytes){0}, 0600);
}

/* Gives git's count of conflicts, which is -1 if they cannot be marked, as in a binary file. */
static bool merge_text(Pending *pending, const Change *change, Version yours, Version *out,
                       int *conflicts) {
    const Version sides[] = {change->after, change->before, yours};
    Texts words = TEXTS("merge-file", "-q", "-L", DRAFTS_SIDE, "-L", "the base", "-L", "the user");
    const char *merged = path_join(pending->scratch, "side-0");
    for (size_t i = 0; i < COUNT(sides); i++) {
        PUSH(&words, text_format("%s/side-%zu", pending->scratch, i));
        TRY(copy_side(sides[i], words.at[words.count - 1]));
    }
    Git git = pending_scratch_git(pending);
    *conflicts = pending->git.program ? git_status(&git, words, NO_INPUT, NULL) : -1;
    *conflicts = *conflicts > 127 ? -1 : *conflicts;
    mode_t flipped = change->before.mode ? change->before.mode ^ change->after.mode : 0;
    *out = (Version){(yours.mode & ~flipped) | (change->after.mode & flipped), merged};
    return chmod(merged, out->mode & 0777) == 0 || fail_errno("cannot change %s", merged);
}

static bool holds_only_changes(const Refresh *refresh, const Layer *layer, const char *folder) {
    POOL_SCOPE;
    Texts files = {0};
    layer_lower_files(layer, folder, &files);
    EACH (file, files)
        TRY(map_has(&refresh->paths, path_join(layer->prefix, *file)));
    return true;
}

typedef enum { CARRIED, MARKED, LEFT } Outcome;

static bool carry(Refresh *refresh, const PendingItem *item, Outcome *outcome) {
    POOL_SCOPE;
    const Layer *layer = layer_for(refresh, item);
    const Change *change = &item->change;
    Version yours = layer_lower(layer, item->path), merged;
    int conflicts = -1;
    if (S_ISDIR(yours.mode) && !change->after.mode)
        return !holds_only_changes(refresh, layer, item->path) ||
               layer_put(layer, item->path, change->after);
    if (versions_same(yours, change->after) ||
        (!item->unsure && versions_same(yours, change->before)) ||
        (S_ISDIR(change->after.mode) && (!yours.mode || S_ISDIR(yours.mode))))
        return layer_put(layer, item->path, change->after);
    if (!item->unsure && S_ISREG(yours.mode) && S_ISREG(change->after.mode) &&
        (!change->before.mode || S_ISREG(change->before.mode)) &&
        !base_is_blank(layer, item->path) && !path_below(change->path, ".git"))
        TRY(merge_text(refresh->pending, change, yours, &merged, &conflicts));
    *outcome = conflicts < 0 ? LEFT : conflicts ? MARKED : CARRIED;
    return conflicts >= 0 ? layer_put(layer, item->path, merged)
                          : layer_put(layer, item->path, change->after) &&
                                layer_rebase(layer, item->path,
                                             item->unsure ? (Version){S_IFSOCK} : change->before);
}

/* Something of the draft's can stand in the place of a newer path, which it has not removed. */
static bool excuse_the_rest(const Refresh *refresh, const Layer *layer) {
    TouchedList touched;
    TRY(layer_scan(layer, false, &touched));
    EACH (one, touched) {
        const char *shown = path_join(layer->prefix, one->path);
        if (!map_has(&refresh->paths, shown) && !path_below(shown, ".git") && one->before.mode &&
            (one->before.mode & S_IFMT) != (one->after.mode & S_IFMT))
            TRY(layer_rebase(layer, one->path, one->after));
    }
    return true;
}

/* The objects folder of the submodule or nested repository to which the item adds one, or NULL. */
static const char *objects_of(const PendingItem *item) {
    const char *folder = path_parent(path_parent(item->path));
    TRY(S_ISREG(item->change.after.mode) && text_is(path_name(folder), "objects") &&
        strstr(item->change.path, ".git/"));
    return folder;
}

/* The draft's commits there may rest on what the user has pruned. */
static bool keep_objects(const Refresh *refresh, const PendingItem *item, const char *folder) {
    POOL_SCOPE;
    const Layer *layer = layer_for(refresh, item);
    Texts files = {0};
    layer_lower_files(item->layer, folder, &files);
    EACH (file, files)
        TRY(path_below(*file, path_join(folder, "info")) || layer_lower(layer, *file).mode ||
            map_has(&refresh->paths, path_join(layer->prefix, *file)) ||
            layer_put(layer, *file, layer_lower(item->layer, *file)));
    return true;
}

static const char *line_for_left(const Refresh *refresh, const PendingItem *item) {
    bool may_merge = item->change.after.mode && base_is_blank(layer_for(refresh, item), item->path);
    return text_format("conflict: the draft keeps its %s %s, and hako apply will keep yours%s",
                       item->change.after.mode ? "own" : "removal of", item->change.path,
                       may_merge ? " unless it can merge the two" : "");
}

static bool carry_files(Refresh *refresh) {
    EACH (item, refresh->pending->items)
        map_put(&refresh->paths, item->change.path, NULL);
    EACH (item, refresh->pending->items) {
        Outcome outcome = CARRIED;
        item->unsure |= pending_is_stale(item);
        TRY(carry(refresh, item, &outcome) || fail_context("%s", item->change.path));
        if (outcome == MARKED)
            PUSH(&refresh->marked, item->change.path);
        else if (outcome == LEFT)
            PUSH(&refresh->left, line_for_left(refresh, item));
    }
    Texts done = {0};
    EACH (item, refresh->pending->items) {
        const char *folder = objects_of(item);
        if (folder && !texts_have(done, path_join(item->top, folder))) {
            PUSH(&done, path_join(item->top, folder));
            TRY(keep_objects(refresh, item, folder));
        }
    }
    for (size_t i = 0; i < refresh->fresh->layer_count; i++)
        TRY(excuse_the_rest(refresh, &refresh->fresh->layers[i]));
    return true;
}

static bool has_markers(const char *file) {
    POOL_SCOPE;
    Bytes content, marker = bytes_of("\n<<<<<<< " DRAFTS_SIDE);
    return file && read_beneath(AT_FDCWD, file, MARKED_MAX, &content) &&
           (bytes_contain(content, marker) || take_prefix(&content, (const char *)marker.data + 1));
}

static Texts unsettled_paths(const Pending *pending) {
    Texts paths = {0};
    bool refreshed =
        pending->review.exists && file_exists(path_join(pending->review.folder, "marked"));
    EACH (item, pending->items)
        if (refreshed && item->layer && S_ISREG(item->change.after.mode) &&
            has_markers(item->change.after.file) && !has_markers(item->change.before.file))
            PUSH(&paths, item->change.path);
    return paths;
}

bool refresh_check_settled(const Pending *pending) {
    Texts paths = unsettled_paths(pending);
    const char *name = review_operand(pending->place);
    if (!paths.count)
        return true;
    error_set("%s still has conflict markers in %s, so nothing was applied",
              review_title(pending->place), text_join(paths, ", "));
    return fail_mend("settle them under hako %s%s, or take them along: hako apply%s -- PATH",
                     name[0] ? "--draft" : "--review", name, name);
}

bool refresh_draft(const Plan *plan, const Rules *rules, Review *running, Texts *lines) {
    const Place *place = &plan->request->place;
    AUTO_PENDING Pending pending = {0};
    Review fresh;
    Refresh refresh = {&pending, &fresh};
    bool good = pending_load(place, PENDING_REVIEW | PENDING_ALSO_DONE, &pending) &&
                pending_scratch(&pending) && review_begin_beside(plan, rules, running, &fresh) &&
                rebasing_carry(&pending, &fresh, lines) && carry_files(&refresh) &&
                (!(refresh.marked.count || unsettled_paths(&pending).count) ||
                 file_write(AT_FDCWD, path_join(fresh.folder, "marked"), (Bytes){0}, 0600)) &&
                doubt_check() && review_replace(running, &fresh);
    map_free(&refresh.paths);
    if (!good) {
        const char *why = text_copy(error_text());
        review_drop_beside(running);
        error_adopt(why);
        return fail_context("cannot refresh %s, which stays as it was", review_title(place));
    }
    EACH (path, refresh.marked)
        PUSH(lines,
             text_format("conflict: %s has both versions in the draft, between markers", *path));
    EACH (line, refresh.left)
        PUSH(lines, *line);
    return true;
}
