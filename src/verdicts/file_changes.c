#include "verdicts/file_changes.h"

#include <errno.h>

#include "format/git_config.h"
#include "held/entries.h"
#include "held/stub.h"
#include "protect/git_view.h"
#include "verdicts/git_files.h"
#include "verdicts/hiding.h"
#include "verdicts/passing.h"
#include "verdicts/refusal.h"

static const char *host_stamp(const Kept *kept, const char *path) {
    struct stat info;
    return stat_beneath(kept->share->fd, path, &info)
               ? text_format("%s %jd", stamp_of(&info), (intmax_t)info.st_size)
               : "";
}

/* GO if the box may change what is at the path. The store then has what the box sees. */
static Verdict begin(Kept *kept, const char *path, int error) {
    if (view_covers(&kept->view, path))
        return GO;
    const char *judged = host_stamp(kept, path);
    Hiding hiding = hiding_judge(kept, path);
    HeldEntry entry;
    if (hiding >= HIDDEN)
        return hiding_refuse(kept, hiding, path, error);
    if (view_has_mount(&kept->view, path))
        return refusal_of(kept, error, "a change of", path, "the policy mounts it by itself", NULL);
    if (!kept->share->guarded)
        return GO;
    if (hiding_bars_copy(kept, path))
        return refusal_of(kept, error, "a change of", path,
                          "an earlier one is held and may have a secret, so it needs hako apply or "
                          "hako discard first",
                          "--unmask");
    Held held = kept->share->held;
    if (!held_look(held, path, &entry) ||
        !(entry.held && !entry.copy ? held_forget(held, path) : held_refresh(held, path)))
        return refusal_failed(kept, path);
    if (hiding == NO_MASK || text_is(judged, host_stamp(kept, path)))
        return GO;
    /* The copy may be of a secret that the user has just saved. */
    ignore(held_look(held, path, &entry) && (entry.held || held_drop(held, path)));
    return TRY_AGAIN;
}

static Verdict show(Kept *kept, const char *path, Verdict then) {
    if (!git_files_make_place(kept, path))
        return held_drop(kept->share->held, path)
                   ? refusal_of(kept, EPERM, "the making of", path,
                                "git would take its config and hooks from another folder",
                                "--unguard")
                   : refusal_failed(kept, path);
    return view_show(&kept->view, TEXTS(path)) ? then : refusal_failed(kept, path);
}

static Verdict note_touched(Kept *kept, const char *path, Verdict verdict) {
    Cover *cover = view_cover(&kept->view, path);
    if (cover)
        cover->touched = cover->unsettled = true;
    return verdict;
}

static bool is_shown(const Kept *kept, const char *path) {
    const Cover *cover = view_cover(&kept->view, path);
    return cover && cover->mounted;
}

static bool is_still_there(const Kept *kept, const char *path, int file) {
    AUTO_CLOSE int now = view_open(&kept->view, path);
    struct stat first, second;
    return fstat(file, &first) == 0 && fstat(now, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

static bool is_another_boxs_stub(const Kept *kept, const char *path) {
    struct stat info;
    HeldEntry entry;
    return kept->share->guarded && stat_beneath(kept->share->fd, path, &info) && is_stub(&info) &&
           !view_has_mount(&kept->view, path) && held_look(kept->share->held, path, &entry) &&
           entry.held && entry.copy;
}

/* The user has replaced or removed the file under it. The box has to go on from its own version, or
 * its next write would take the place of what is held. */
static bool has_lost_its_mount(const Kept *kept, const char *path) {
    HeldEntry entry;
    return view_cover(&kept->view, path) && !view_has_mount(&kept->view, path) &&
           held_look(kept->share->held, path, &entry) && entry.held && entry.copy;
}

static Verdict read_by_git(Kept *kept, const char *path, const char *top) {
    if (text_is(path_name(path), "index"))
        hiding_look_for_edits(kept->judging);
    if (text_among(path_name(path), "config index") &&
        !file_exists(real_path(kept, path_join(path_parent(path), "info/exclude"))))
        hiding_make_excludes(kept, path_parent(path), top);
    if (!text_ends_with(path, "info/exclude"))
        return GO;
    for (Kept *each = kept->judging->first; each; each = each->next)
        passing_catch_up(each);
    return hiding_excludes(kept, path, top);
}

/* A git config with a held edit takes in what the user has set since. */
static void follow_config(const Kept *kept, const char *path) {
    HeldEntry entry;
    ignore(text_after(path_name(path), "config") && view_cover(&kept->view, path) &&
           !hiding_rule(kept, path, &(bool){0}) && held_look(kept->share->held, path, &entry) &&
           entry.held && !entry.host_is_base && git_view_exists(kept->share, path) &&
           git_view_refresh(kept->share, path));
}

Verdict file_changes_read(Kept *kept, const char *path, int file, const char *git_top) {
    bool was_shown = is_shown(kept, path);
    follow_config(kept, path);
    if (view_covers(&kept->view, path))
        return COVERED;
    if (was_shown)
        return TRY_AGAIN;
    if (is_another_boxs_stub(kept, path) && !hiding_bars_copy(kept, path))
        return show(kept, path, COVERED);
    const char *judged = host_stamp(kept, path);
    Hiding hiding = hiding_judge(kept, path);
    if (hiding == DENIED)
        return hiding_refuse(kept, hiding, path, EACCES);
    if (hiding == HIDDEN)
        return hiding_stand_in(kept, path, git_top[0]);
    if (has_lost_its_mount(kept, path) && !hiding_bars_copy(kept, path))
        return show(kept, path, COVERED);
    if (hiding == NO_MASK)
        return git_top[0] ? read_by_git(kept, path, git_top) : GO;
    if (view_has_mount(&kept->view, path))
        return COVERED;
    /* With the host's own file open, the box would read a key that the user later writes into it.
     */
    if (kept->share->guarded && (hiding == BOXS_OWN || hiding == NO_FILE) && judged[0]) {
        HeldEntry entry;
        Verdict verdict = begin(kept, path, EACCES);
        return verdict.kind != VERDICT_GO ? verdict
               : held_look(kept->share->held, path, &entry) && entry.copy
                   ? show(kept, path, COVERED)
                   : hiding_stand_in(kept, path, false);
    }
    return is_still_there(kept, path, file) && text_is(judged, host_stamp(kept, path)) ? GO
                                                                                       : TRY_AGAIN;
}

Verdict file_changes_change(Kept *kept, const char *path) {
    HeldEntry entry;
    Verdict verdict = begin(kept, path, EROFS);
    if (verdict.kind != VERDICT_GO || !kept->share->guarded)
        return verdict;
    if (is_shown(kept, path))
        return note_touched(kept, path, COVERED);
    if (!held_look(kept->share->held, path, &entry))
        return refusal_failed(kept, path);
    if (!entry.copy) /* a FIFO, a socket, or a stub that nothing stands behind */
        return entry.host || !host_stamp(kept, path)[0] ? TRY_AGAIN
               : held_write(kept->share->held, path, &(NewFile){-1, NULL, 0644})
                   ? note_touched(kept, path, show(kept, path, COVERED))
                   : refusal_failed(kept, path);
    return note_touched(kept, path, show(kept, path, COVERED));
}

Verdict file_changes_create(Kept *kept, const char *path) {
    AUTO_CLOSE int seen = view_open(&kept->view, path);
    struct stat info;
    if (seen >= 0 && fstat(seen, &info) == 0)
        return TRY_AGAIN;
    Verdict verdict = begin(kept, path, EROFS);
    if (verdict.kind != VERDICT_GO || !kept->share->guarded)
        return verdict;
    if (has_lost_its_mount(kept, path))
        return show(kept, path, TRY_AGAIN);
    return held_write(kept->share->held, path, &(NewFile){-1, NULL, 0600})
               ? note_touched(kept, path, show(kept, path, COVERED))
               : refusal_failed(kept, path);
}

static bool is_config_edit(Kept *kept, const char *path, NewFile file) {
    AUTO_BUFFER Buffer edited = {0};
    AUTO_BUFFER Buffer seen = {0};
    TRY(text_after(path_name(path), "config") && file.content >= 0);
    AUTO_CLOSE int shown =
        mounts_open(&kept->view.box->root, path_join(kept->share->inside, path), O_RDONLY, 0);
    return read_all(file.content, GIT_CONFIG_MAX, &edited) && shown >= 0 &&
           read_all(shown, GIT_CONFIG_MAX, &seen) &&
           git_files_edit(kept, path, bytes_of(buffer_text(&seen)), bytes_of(buffer_text(&edited)));
}

/* Whatever the store has, once nothing is held, the host has too. */
static Verdict finish(Kept *kept, const char *path) {
    if (!passing_settle(kept, path, false))
        return note_touched(kept, path, show(kept, path, RESULT(0)));
    bool denies;
    HeldEntry entry;
    return view_lift(&kept->view, path) && held_look(kept->share->held, path, &entry) &&
                   ((entry.copy && !hiding_rule(kept, path, &denies)) ||
                    held_drop(kept->share->held, path))
               ? RESULT(0)
               : refusal_failed(kept, path);
}

Verdict file_changes_put(Kept *kept, const char *path, NewFile file) {
    Verdict verdict = begin(kept, path, EBUSY);
    if (verdict.kind != VERDICT_GO || !kept->share->guarded)
        return verdict;
    if (file.mode & S_IFMT && !S_ISREG(file.mode) && !S_ISLNK(file.mode))
        return refusal_of(kept, EPERM, "the making of", path, "only files and links can be held",
                          "--unguard");
    return is_config_edit(kept, path, file) || held_write(kept->share->held, path, &file)
               ? finish(kept, path)
               : refusal_failed(kept, path);
}

Verdict file_changes_may_remove(Kept *kept, const char *path) {
    return begin(kept, path, EBUSY);
}

Verdict file_changes_remove(Kept *kept, const char *path) {
    HeldEntry entry;
    /* git replaces a file by removing it first. */
    if (kept->share->guarded && !view_covers(&kept->view, path) &&
        !view_has_mount(&kept->view, path) && hiding_judge(kept, path) == HIDDEN &&
        passing_hold_committed(kept, path))
        return note_touched(kept, path, show(kept, path, RESULT(0)));
    Verdict verdict = begin(kept, path, EBUSY);
    if (verdict.kind != VERDICT_GO || !kept->share->guarded)
        return verdict;
    Held held = kept->share->held;
    if (!held_look(held, path, &entry))
        return refusal_failed(kept, path);
    if (!entry.copy)
        return is_shown(kept, path) ? RESULT(ENOENT) : entry.host ? TRY_AGAIN : GO;
    if (!entry.host) {
        if (!held_drop(held, path))
            return refusal_failed(kept, path);
        view_catch_up(&kept->view, path); /* its stub has gone with it */
        return RESULT(0);
    }
    return held_write(held, path, NULL) ? finish(kept, path) : refusal_failed(kept, path);
}
