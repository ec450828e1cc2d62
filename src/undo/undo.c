#include "undo/undo.h"

#include <errno.h>
#include <stdio.h>

#include "held/held.h"
#include "undo/git_restore.h"
#include "undo/restore.h"

static bool is_direct_here(const RunRecord *run, const Place *place) {
    return text_is(run->mode, "direct") && runs_in_workspace(run, place);
}

/* The run that this one set out to undo, or NULL. */
static const char *undone_by(const RunRecord *run) {
    const char *const *words = run->command.at;
    return run->command.count == 3 && text_is(words[0], "hako") && text_is(words[1], "undo")
               ? words[2]
               : NULL;
}

static bool refuse_overlap(const Place *place, RunRecords runs, const RunRecord *latest) {
    bool overlapped = false;
    EACH (run, runs)
        if (run != latest && is_direct_here(run, place) && run->ended > latest->started) {
            if (!overlapped)
                error_set("runs overlapped here; name the one to undo:");
            error_add_line("hako undo %s    %.60s", run->name ? run->name : run->id,
                           text_shell_words(run->command));
            overlapped = true;
        }
    return !overlapped ||
           fail_mend("hako undo %s    %.60s", latest->name ? latest->name : latest->id,
                     text_shell_words(latest->command));
}

bool undo_choose(const Place *place, const char *word, RunRecord *out) {
    if (word)
        return runs_find(place, word, out);
    RunRecords runs = runs_list(place);
    const RunRecord *latest = NULL;
    EACH (run, runs)
        if (is_direct_here(run, place))
            latest = run;
    if (!latest)
        return fail("there has been no direct run in %s", place->workspace);
    if (undone_by(latest) && !latest->ended)
        return runs_find(place, undone_by(latest), out);
    *out = *latest;
    return !checkpoint_exists(place, latest) || refuse_overlap(place, runs, latest);
}

static bool refuse_live_runs(const Place *place) {
    RunRecords runs = runs_list(place);
    EACH (run, runs)
        if (run->live && is_direct_here(run, place))
            return fail("run %s (%.60s) is still going on in this workspace: end it first", run->id,
                        text_shell_words(run->command));
    return true;
}

static Texts words_of(const UndoOrder *order) {
    Texts words = order->span.onward ? TEXTS("--to") : (Texts){0};
    PUSH(&words, order->span.run.id);
    if (order->paths.count)
        PUSH(&words, "--");
    EACH (path, order->paths)
        PUSH(&words, **path ? *path : ".");
    return words;
}

static const char *scratch_of(const Undo *undo) {
    return path_join(undo->store.path, "scratch");
}

/* A killed attempt at the same order is undone along with the runs, and then carried on. */
static bool add_attempt(Undo *undo, Checkpoints *checkpoints, Stretches *of_attempt) {
    Checkpoints all;
    TRY(store_checkpoints(&undo->store, &all));
    Checkpoints attempts = {0};
    EACH (attempt, all) {
        if (attempt->ended || attempt->before ||
            !text_is(attempt->undoes, text_shell_words(undo->words)))
            continue;
        if (!undo->interrupted || folder_exists(store_trail(&undo->store, attempt->run)))
            undo->interrupted = attempt->run;
        PUSH(&attempts, *attempt);
        if (!checkpoints_find(*checkpoints, attempt->run))
            PUSH(checkpoints, *attempt);
    }
    return checkpoint_read(undo->place, &undo->store, attempts, of_attempt);
}

static bool check_paths(const UndoSources *sources, Texts held_removals, const Span *span) {
    EACH (path, sources->paths) {
        bool found = false;
        EACH (stretch, sources->stretches)
            found = found || (path_below(stretch->path, *path) && stretch_changes(stretch));
        EACH (removal, held_removals)
            found = found || path_below(path_join(sources->place->workspace, *removal), *path);
        if (found)
            continue;
        error_set("there is no change at %s %s run %s (%.60s)", stretch_name(sources->place, *path),
                  span->onward ? "since" : "in", span->run.id, text_shell_words(span->run.command));
        return fail_mend("hako ps --all lists the runs; to name one: hako undo RUN -- PATH");
    }
    return true;
}

/* Such a file is still on the host, but boxes would go on missing it, and an apply would remove it.
 * Other held changes stay, since no later undo could bring them back. */
static bool find_held_removals(const UndoSources *sources, Texts *out) {
    const Place *place = sources->place;
    AUTO_MAP Map removed = {0};
    Changes held;
    TRY(held_list(held_of(place, place->workspace), &held));
    EACH (change, held)
        if (!change->after.mode)
            map_put(&removed, path_join(place->workspace, change->path), NULL);
    EACH (stretch, sources->stretches) {
        bool is_chosen = !sources->paths.count;
        EACH (path, sources->paths)
            is_chosen |= path_below(stretch->path, *path) != NULL;
        if (is_chosen && map_has(&removed, stretch->path))
            texts_add_once(out, path_below(stretch->path, place->workspace));
    }
    return true;
}

bool undo_prepare(const Place *place, const UndoOrder *order, Undo *out) {
    Checkpoints checkpoints;
    *out = (Undo){place, words_of(order)};
    TRY(checkpoint_find(place, &order->span, &out->store, &checkpoints) && refuse_live_runs(place));
    UndoSources sources = {place, out->store.path, scratch_of(out), .by_author = true};
    EACH (checkpoint, checkpoints) {
        out->late |= !checkpoint->undoes && (checkpoint->late || !checkpoint->ended);
        sources.by_author &= !checkpoint->before;
    }
    EACH (path, order->paths)
        PUSH(&sources.paths, path_clean(path_join(place->workspace, *path)));
    checkpoint_warn_of_gaps(place, &order->span, &out->warnings);
    return (checkpoint_end_killed(place, &out->store, checkpoints) &&
            add_attempt(out, &checkpoints, &sources.of_attempt) &&
            checkpoint_read(place, &out->store, checkpoints, &sources.stretches) &&
            find_held_removals(&sources, &out->held_removals) &&
            check_paths(&sources, out->held_removals, &order->span) &&
            undo_plan(&sources, &out->plan)) ||
           fail_mend("nothing was changed");
}

/* It takes over the trail of an earlier attempt, so that undoing it takes that back too. */
static Recorder *begin_own(const Undo *undo, const Checkpoint *own) {
    const Store *store = &undo->store;
    const char *trail = store_trail(store, own->run);
    TRY(store_save(store, own));
    if (undo->interrupted && rename(store_trail(store, undo->interrupted), trail) < 0 &&
        errno != ENOENT)
        return error_set_errno("cannot write to %s", store->path), NULL;
    Checkpoints all;
    TRY(store_checkpoints(store, &all));
    EACH (attempt, all)
        TRY(attempt->ended || !text_is(attempt->undoes, own->undoes) ||
            text_is(attempt->run, own->run) || store_forget(store, attempt->run));
    return recorder_open(trail, (Texts){0});
}

/* Each worktree's index and HEAD go before the branches, so that a kill in between does not make
 * them look like somebody else's work. */
static bool restore_repositories(const Undo *undo, Recorder *recorder) {
    GitPlans plans = undo->plan.repositories;
    for (size_t i = plans.count; i--;) {
        const GitPlan *plan = &plans.at[i];
        Git git;
        if (!plan->refs.count && !plan->stashes.count && !plan->index.count)
            continue;
        TRY(images_changing(undo->place, scratch_of(undo), plan->folder, &git));
        git.lock = undo->store.dir;
        TRY(git_restore_index(&git, plan, recorder) && git_restore_refs(&git, plan, recorder));
    }
    return true;
}

static bool drop_held_removals(const Undo *undo) {
    EACH (path, undo->held_removals)
        TRY(held_forget(held_of(undo->place, undo->place->workspace), *path));
    return true;
}

Steps undo_steps(const Undo *undo) {
    Steps steps = undo_plan_show(&undo->plan);
    EACH (path, undo->held_removals)
        PUSH(&steps, (Step){STEP_RESTORE, path_join(undo->place->workspace, *path),
                            "its removal was held"});
    return steps;
}

bool undo_perform(Undo *undo, const char **id) {
    Request request = {.place = *undo->place, .command = TEXTS("hako", "undo")};
    RunRecord run;
    AUTO_CLOSE int record = -1;
    EACH (word, undo->words)
        PUSH(&request.command, *word);
    TRY(runs_begin(&request, runs_secret_values(&request), &run, &record));
    *id = run.id;
    Checkpoint own = {run.id, text_shell_words(undo->words), run.started};
    Recorder *recorder = begin_own(undo, &own);
    own.ended = recorder && restore_files(undo->plan.files, recorder) &&
                restore_repositories(undo, recorder) && drop_held_removals(undo);
    const char *why = own.ended ? NULL : text_copy(error_text());
    recorder_close(recorder, &undo->warnings);
    if (why)
        error_adopt(why);
    return (own.ended && store_save(&undo->store, &own) &&
            runs_append(record, "exit", json_pack("{si}", "status", 0))) ||
           fail_mend("nothing is lost; to go on: hako undo %s", own.undoes);
}

void undo_close(Undo *undo) {
    if (undo->store.path && undo->store.dir >= 0)
        ignore(remove_beneath(undo->store.dir, "scratch"));
    store_close(&undo->store);
    undo->store.path = NULL;
}
