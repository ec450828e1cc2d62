#include "undo/checkpoint.h"

#include <string.h>

#include "base/map.h"
#include "base/notice.h"
#include "undo/snapshot.h"
#include "undo/snapshot_stretches.h"
#include "undo/trail.h"

enum { NAMED_MAX = 5 };

static const char *store_of(const Place *place) {
    return store_path(place_workspace_state(place));
}

bool checkpoint_exists(const Place *place, const RunRecord *run) {
    return file_exists(text_format("%s/runs/%s", store_of(place), run->id));
}

static LeftOut left_out_by(const Policy *policy) {
    LeftOut left_out = {.folders = policy_texts(policy, FILES_REBUILDABLE)};
    EACH (secret, policy->of[SECRETS])
        if (secret->record->of[SECRET_FILE].count)
            PUSH(&left_out.secret_files, policy_text(secret->record, SECRET_FILE));
    return left_out;
}

/* Ends the snapshots of killed runs, so that a later run's changes are not taken for theirs. */
static bool close_killed(Store *store, const Place *place, LeftOut left_out, Checkpoints all) {
    EACH (checkpoint, all) {
        if (checkpoint->ended || !checkpoint->before || !runs_is_over(place, checkpoint->run))
            continue;
        /* One that cannot be ended must not stop every later run. */
        if (!snapshot_take(store, place, checkpoint->before, left_out, &checkpoint->after,
                           &(Texts){0}))
            continue;
        checkpoint->late = checkpoint->ended = true;
        TRY(store_save(store, checkpoint));
    }
    return true;
}

bool checkpoint_end_killed(const Place *place, Store *store, Checkpoints checkpoints) {
    return close_killed(store, place, (LeftOut){0}, checkpoints);
}

static bool begin(const Plan *plan, const RunRecord *run, Touches **touches) {
    const Place *place = &plan->request->place;
    LeftOut left_out = left_out_by(&plan->request->policy);
    AUTO_STORE Store store = {0};
    Checkpoint checkpoint = {.run = run->id, .started = run->started};
    Checkpoints all;
    Texts lines = {0};
    TRY(store_open(store_of(place), true, &store));
    TRY(!store_latest(&store) ||
        (store_checkpoints(&store, &all) && close_killed(&store, place, left_out, all)));
    TRY(plan->brokered ? (*touches = touches_open(plan->request, store_trail(&store, run->id),
                                                  left_out.secret_files)) != NULL
                       : snapshot_take(&store, place, 0, left_out, &checkpoint.before, &lines));
    EACH (line, lines)
        notice("warning: %s", *line);
    return store_save(&store, &checkpoint);
}

bool checkpoint_begin(const Plan *plan, const RunRecord *run, Touches **touches) {
    if (begin(plan, run, touches))
        return true;
    touches_close(*touches, &(Texts){0}, &(Texts){0});
    *touches = NULL;
    error_prefix("cannot save a checkpoint");
    return fail_mend("hako gc frees space; --rebuildable FOLDER leaves one out; --no-checkpoint "
                     "runs without one");
}

bool checkpoint_find(const Place *place, const Span *span, Store *store, Checkpoints *out) {
    const RunRecord *run = &span->run;
    Checkpoints all = {0};
    if (checkpoint_exists(place, run))
        TRY(store_open(store_of(place), true, store) && store_checkpoints(store, &all));
    Checkpoint *found = checkpoints_find(all, run->id);
    *out = (Checkpoints){0};
    for (; found && found < all.at + all.count && (span->onward || !out->count); found++)
        PUSH(out, *found);
    if (out->count)
        return true;
    if (run->workspace && !runs_in_workspace(run, place)) {
        error_set("run %s was in another workspace", run->id);
        return fail_mend("add --workspace %s", text_shell_word(run->workspace));
    }
    error_set("run %s has no checkpoint: it saved none, or that has been collected", run->id);
    RunRecords runs = runs_list(place);
    const RunRecord *latest = NULL;
    EACH (other, runs)
        if (runs_in_workspace(other, place) && checkpoint_exists(place, other))
            latest = other;
    if (latest)
        error_add_line("the latest run that has one is %s (%.60s)", latest->id,
                       text_shell_words(latest->command));
    return fail_mend("a direct run saves one with --checkpoint");
}

void checkpoint_warn_of_gaps(const Place *place, const Span *span, Texts *warnings) {
    RunRecords runs = span->onward ? runs_list(place) : (RunRecords){0};
    size_t count = 0;
    EACH (run, runs)
        count += run->started > span->run.started && text_is(run->mode, "direct") &&
                 runs_in_workspace(run, place) && !checkpoint_exists(place, run);
    if (count)
        PUSH(warnings, text_format("%zu of the later runs saved no checkpoint, so what they "
                                   "changed counts as your own work",
                                   count));
}

static bool read_one(const Place *place, Store *store, Checkpoint checkpoint, Stretches *out) {
    if (!checkpoint.before)
        return trail_read(store_trail(store, checkpoint.run), runs_is_over(place, checkpoint.run),
                          out);
    return (checkpoint.after || snapshot_take(store, place, checkpoint.before, (LeftOut){0},
                                              &checkpoint.after, &(Texts){0})) &&
           snapshot_stretches(store, place->workspace, &checkpoint, out);
}

static bool is_left_out(const Stretch *stretch) {
    return stretch->before.cover == REBUILDABLE ||
           (!stretch->before.mode && stretch->after.cover == REBUILDABLE);
}

/* A new folder is known to be rebuildable only once its first files are there. */
static Stretches without_left_out(Stretches all) {
    AUTO_MAP Map folders = {0};
    Stretches kept = {0};
    EACH (stretch, all)
        if (is_left_out(stretch) && !stretch->before.mode)
            map_put(&folders, stretch->path, NULL);
    EACH (stretch, all) {
        const char *up = folders.count && !stretch->before.mode ? path_parent(stretch->path) : "/";
        while (!text_is(up, "/") && !map_has(&folders, up))
            up = path_parent(up);
        if (!is_left_out(stretch) && text_is(up, "/"))
            PUSH(&kept, *stretch);
    }
    return kept;
}

bool checkpoint_read(const Place *place, Store *store, Checkpoints checkpoints, Stretches *out) {
    *out = (Stretches){0};
    EACH (checkpoint, checkpoints) {
        Stretches own = {0};
        TRY(read_one(place, store, *checkpoint, &own));
        own = without_left_out(own);
        EACH (stretch, own)
            PUSH(out, *stretch);
    }
    stretches_sort(*out);
    return true;
}

static void name_losses(const Place *place, Stretches all, Texts losses, Texts *lines) {
    Texts names = {0};
    EACH (stretch, all)
        if (stretch->before.cover == UNSAVED
                ? stretch_changes(stretch)
                : stretch->before.cover && !stretch->after.mode && S_ISDIR(stretch->before.mode))
            PUSH(&losses, stretch->path);
    texts_sort_unique(&losses);
    for (size_t i = 0; i < losses.count && i < NAMED_MAX; i++)
        PUSH(&names, stretch_name(place, losses.at[i]));
    if (names.count)
        PUSH(lines, text_format("undo cannot bring back what the run changed or removed at %s%s",
                                text_join(names, ", "),
                                losses.count > NAMED_MAX
                                    ? text_format(" and %zu more", losses.count - NAMED_MAX)
                                    : ""));
}

static bool end(const Plan *plan, const RunRecord *run, Texts losses, Texts *lines) {
    const Place *place = &plan->request->place;
    AUTO_STORE Store store = {0};
    Checkpoint checkpoint;
    Stretches all = {0};
    TRY(store_open(store_of(place), true, &store) &&
        store_checkpoint(&store, run->id, &checkpoint));
    TRY(!checkpoint.before ||
        snapshot_take(&store, place, checkpoint.before, left_out_by(&plan->request->policy),
                      &checkpoint.after, lines));
    checkpoint.ended = true;
    TRY(store_save(&store, &checkpoint) && read_one(place, &store, checkpoint, &all));
    name_losses(place, all, losses, lines);
    return true;
}

bool checkpoint_end(const Plan *plan, const RunRecord *run, Touches *touches, Texts *lines) {
    Texts losses = {0};
    touches_close(touches, lines, &losses);
    if (end(plan, run, losses, lines))
        return true;
    error_prefix("cannot record what the run changed");
    return fail_mend("hako undo can still go back to its start, but may take later changes along");
}

static Version version_of(State state) {
    return S_ISREG(state.mode) || S_ISLNK(state.mode) ? (Version){state.mode, state.file}
                                                      : (Version){0};
}

/* From the first change to the last, so that none is hidden by somebody else's in between. */
static void add_change(const char *path, Stretches of_path, Changes *out) {
    const Stretch *first = NULL, *last = NULL;
    EACH (stretch, of_path)
        if (stretch_changes(stretch)) {
            first = first ? first : stretch;
            last = stretch;
        }
    if (!first || first->before.cover)
        return;
    State after =
        last->after.file || !last->after.cover ? last->after : state_now(last->path, NULL);
    Change change = {path, version_of(first->before), version_of(after)};
    if ((change.before.mode || change.after.mode) &&
        ((first == last && !last->after.cover) || !state_same(path, first->before, after)))
        PUSH(out, change);
}

bool checkpoint_changes(const Place *place, const Span *span, Changes *out, Texts *warnings) {
    AUTO_STORE Store store = {0};
    Checkpoints checkpoints;
    Stretches rest, of_path;
    *out = (Changes){0};
    TRY(checkpoint_find(place, span, &store, &checkpoints) &&
        checkpoint_read(place, &store, checkpoints, &rest));
    checkpoint_warn_of_gaps(place, span, warnings);
    while (stretches_next(&rest, &of_path)) {
        const char *real = of_path.at->path, *path = path_below(real, place->workspace);
        if (path && !strstr(text_format("/%s/", path), "/.git/") &&
            !(place->git_dir && path_below(place->repository, place->workspace) &&
              path_below(real, place->repository)))
            add_change(path, of_path, out);
    }
    return true;
}
