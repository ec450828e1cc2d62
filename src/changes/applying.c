#include "changes/applying.h"

#include "base/doubt.h"
#include "changes/commits.h"
#include "changes/drafts.h"
#include "changes/landing.h"
#include "changes/merge.h"
#include "changes/operation.h"

/* Naming a folder is enough only if everything that changed in it is guarded, as in .vscode. */
static bool names_only_guarded(const Pending *pending, const char *named) {
    TRY(named[0] && !text_is(named, ".git"));
    EACH (item, pending->items)
        TRY(!path_below(item->change.path, named) || item->guarded || item->implied);
    return path_name(named)[0] == '.' || text_is(path_name(named), "hooks");
}

/* Whether it had to ask. */
static bool choose(const Wishes *wishes, Pending *pending, MergeState *states) {
    Texts named = {0}, shown = {0};
    LIST(size_t) doubtful = {0};
    EACH (path, wishes->paths)
        if (names_only_guarded(pending, *path))
            PUSH(&named, *path);
    for (size_t i = 0; i < pending->items.count; i++) {
        PendingItem *item = &pending->items.at[i];
        const char *path = item->change.path;
        if (!path_is_selected(wishes->paths, path))
            continue;
        bool accepted =
            wishes->yes || texts_have(wishes->paths, path) || path_is_among(path, named);
        item->unasked &= !accepted;
        if (item->instructs && wishes->paths.count) /* it comes only with its operation */
            states[i] = MERGE_WAITING;
        else if (!item->guarded || accepted || item->unasked)
            states[i] = MERGE_WANTED;
        else
            PUSH(&doubtful, i);
    }
    if (!doubtful.count || !wishes->confirm)
        return false;
    EACH (index, doubtful)
        if (!pending->items.at[*index].implied)
            PUSH(&shown, pending->items.at[*index].change.path);
    if (wishes->confirm(shown))
        EACH (index, doubtful)
            states[*index] = MERGE_WANTED;
    return true;
}

static bool is_applied(MergeState state) {
    return state == MERGE_APPLIED || state == MERGE_MERGED;
}

static bool forget_applied(Pending *pending, const MergeState *states, Landing *landing,
                           bool git_left) {
    bool review_left = git_left;
    for (size_t i = 0; i < pending->items.count; i++)
        review_left |= pending->items.at[i].layer && !is_applied(states[i]);
    TRY(!review_left || git_left || landing_forget(landing));
    for (size_t i = 0; i < pending->items.count; i++)
        if (is_applied(states[i]) && (review_left || pending->items.at[i].held))
            TRY(pending_forget(pending, &pending->items.at[i]));
    return !pending->review.exists || review_left || review_remove(&pending->review);
}

static void fill_report(const Wishes *wishes, const Pending *pending, const MergeState *states,
                        Applied *out) {
    Texts *lists[] = {[MERGE_LEFT] = &out->guarded,
                      [MERGE_APPLIED] = &out->applied,
                      [MERGE_MERGED] = &out->merged,
                      [MERGE_CONFLICT] = &out->conflicts};
    for (size_t i = 0; i < pending->items.count; i++) {
        const PendingItem *item = &pending->items.at[i];
        if (path_is_selected(wishes->paths, item->change.path) && states[i] != MERGE_WAITING &&
            (!item->implied || states[i] == MERGE_CONFLICT))
            PUSH(lists[states[i]], item->change.path);
    }
}

static bool apply_commits(Landing *landing, Texts *notes) {
    const Pending *pending = landing->pending;
    History history = {0};
    TRY(!pending || !pending->refs.count || commits_begin(pending, &history));
    return commits_end(&history, landing_apply(landing, notes));
}

/* The commits of a repository that a box made are never taken for the user's. */
static bool disown_new_repositories(const Pending *pending, const MergeState *states) {
    for (size_t i = 0; i < pending->items.count; i++) {
        const PendingItem *item = &pending->items.at[i];
        History history = {0};
        if (item->layer && is_applied(states[i]) && !item->change.before.mode &&
            text_ends_with(text_format("/%s", item->path), "/.git/HEAD"))
            TRY(history_enter(pending->place, NULL, path_join(item->top, path_parent(item->path)),
                              &history));
        history_abandon(&history);
    }
    return true;
}

/* The files of an unfinished operation make no sense without it. */
static const char *hold_back(const Pending *pending, const Landing *landing, MergeState *states) {
    const char *draft = review_operand(pending->place),
               *why =
                   landing->stuck
                       ? text_format("the box left a git operation unfinished, and your checkout "
                                     "has moved on; finish or abort it under hako %s%s, then "
                                     "apply the rest",
                                     draft[0] ? "--draft" : "--review", draft)
                       : NULL;
    for (size_t i = 0; !why && i < pending->items.count; i++)
        if (pending->items.at[i].instructs && states[i] == MERGE_LEFT)
            why = text_format("%s waits, since its unfinished git operation would run a program; "
                              "read that in hako diff%s, then: hako apply%s --yes",
                              review_title(pending->place), draft, draft);
    for (size_t i = 0; why && i < pending->items.count; i++)
        if (pending->items.at[i].layer && states[i] == MERGE_WANTED)
            states[i] = MERGE_WAITING;
    return why;
}

/* Whether the user has put something at the path, or in the place of a folder above it. */
static bool is_taken(const PendingItem *item, Texts *blocked) {
    Version host = version_on_host(item);
    const Change *change = &item->change;
    if (!S_ISDIR(change->after.mode))
        return path_is_among(change->path, *blocked) ||
               (host.mode && !(S_ISDIR(host.mode) && S_ISDIR(change->before.mode)) &&
                !versions_same(host, change->before));
    if (host.mode && !S_ISDIR(host.mode) && !versions_same(host, change->before))
        PUSH(blocked, change->path);
    return false;
}

static bool removes_a_file(const PendingItem *item, MergeState state) {
    return state == MERGE_WANTED && S_ISREG(item->change.before.mode) &&
           !S_ISREG(item->change.after.mode);
}

/* Half of a move would leave the user's file nowhere but in the draft. */
static void hold_back_moves(const Pending *pending, MergeState *states, Texts *notes) {
    AUTO_MAP Map unplaced = {0};
    Texts blocked = {0};
    const PendingItem *items = pending->items.at;
    bool removes = false;
    for (size_t i = 0; i < pending->items.count; i++)
        removes |= removes_a_file(&items[i], states[i]);
    for (size_t i = 0; removes && i < pending->items.count; i++) {
        const Change *change = &items[i].change;
        bool fails = states[i] == MERGE_LEFT || (states[i] == MERGE_WANTED && change->after.mode &&
                                                 is_taken(&items[i], &blocked));
        const char *print = fails ? files_fingerprint(change->after.file) : NULL;
        if (print)
            map_put(&unplaced, print, (void *)change->path);
    }
    for (size_t i = 0; unplaced.count && i < pending->items.count; i++) {
        const Change *change = &items[i].change;
        const char *print = removes_a_file(&items[i], states[i])
                                ? files_fingerprint(change->before.file)
                                : NULL,
                   *target = print ? map_get(&unplaced, print) : NULL;
        if (!target)
            continue;
        states[i] = MERGE_WAITING;
        PUSH(notes, text_format("%s stays, since %s is to get its content: apply or discard both",
                                change->path, target));
    }
}

/* git has done all its work before a config that the box wrote can come. */
static bool apply_files(Pending *pending, Unasked *judge, MergeState *states, Landing *landing,
                        Texts *notes) {
    LIST(size_t) last = {0};
    bool cleanly = true;
    for (size_t i = 0; i < pending->items.count; i++)
        if (states[i] == MERGE_WANTED && path_below(pending->items.at[i].change.path, ".git")) {
            states[i] = MERGE_WAITING;
            PUSH(&last, i);
        }
    TRY(merge_items(pending, judge, states) &&
        (!pending->items.count || merge_flush(pending->place->workspace)));
    for (size_t i = 0; i < pending->items.count; i++)
        cleanly &= is_applied(states[i]) || !pending->items.at[i].layer ||
                   path_below(pending->items.at[i].change.path, ".git");
    TRY(!landing || landing_finish(landing, cleanly, notes));
    EACH (index, last)
        states[*index] = MERGE_WANTED;
    return !last.count ||
           (merge_items(pending, judge, states) && merge_flush(pending->place->workspace));
}

/* The last note is of the operation, if that differs. It comes only if the host follows the box. */
static Texts landed_work(const Pending *pending, const Landing *landing) {
    Texts notes = {0};
    bool stays = !landing->follows && operation_differs(&pending->start, &pending->box);
    for (size_t i = 0; i + stays < pending->git_notes.count; i++)
        PUSH(&notes, pending->git_notes.at[i]);
    return notes;
}

bool applying_run(Pending *pending, const Wishes *wishes, Applied *out) {
    AUTO_LANDING Landing landing = {0};
    AUTO_UNASKED Unasked judge = {0};
    bool whole = !wishes->paths.count;
    *out = (Applied){0};
    TRY(!whole || landing_plan(pending, &landing));
    pending_judge(pending);
    unasked_open(pending, &judge);
    TRY(doubt_check());
    MergeState *states = pool_allocate((pending->items.count + 1) * sizeof *states);
    TRY(!choose(wishes, pending, states) || landing_recheck(&landing));
    out->waits_for = whole ? hold_back(pending, &landing, states) : NULL;
    bool lands = whole && !out->waits_for;
    if (lands)
        hold_back_moves(pending, states, &out->notes);
    TRY(!(lands || landing.stuck) || apply_commits(&landing, &out->notes));
    TRY(apply_files(pending, &judge, states, lands ? &landing : NULL, &out->notes));
    TRY(disown_new_repositories(pending, states));
    TRY(forget_applied(pending, states, &landing, !lands && pending_has_git_work(pending)));
    out->refs = lands || landing.stuck ? pending->refs.count : 0;
    if (lands)
        out->git_work = landed_work(pending, &landing);
    fill_report(wishes, pending, states, out);
    return true;
}

void applying_note_size(const Pending *pending) {
    const char *failure = text_copy(error_text());
    AUTO_PENDING Pending left = {0};
    if (pending->review.exists && pending_load(pending->place, PENDING_REVIEW, &left) &&
        left.review.exists)
        drafts_note_size(&left);
    error_adopt(failure);
}
