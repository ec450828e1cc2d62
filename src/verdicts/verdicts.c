#include "verdicts/verdicts.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/doubt.h"
#include "base/loop.h"
#include "base/message.h"
#include "box/amend.h"
#include "box/listener.h"
#include "held/entries.h"
#include "protect/environments.h"
#include "protect/git_view.h"
#include "protect/late_guards.h"
#include "protect/masks.h"
#include "protect/pid_locks.h"
#include "protect/worktrees.h"
#include "verdicts/file_changes.h"
#include "verdicts/folder_changes.h"
#include "verdicts/git_files.h"
#include "verdicts/hiding.h"
#include "verdicts/passing.h"
#include "verdicts/refusal.h"

enum { SETTLE_MS = 20, STILL_OPEN_MS = 250 };

struct Verdicts {
    Judging judging;
    const Box *box;
    ConcernsList concerns;
    Kept *kept; /* one for each of them */
    Watch questions;
    Timer settling;
    int lock; /* it orders the moves of all boxes */
};

static bool is_being_written(const Kept *kept, const char *path) {
    AUTO_CLOSE int copy =
        open_quietly(AT_FDCWD, held_copy_of(kept->share->held, path), O_RDONLY, 0);
    return file_is_being_written(copy);
}

static void settle(void *owner) {
    Verdicts *verdicts = owner;
    for (Kept *kept = verdicts->judging.first; kept; kept = kept->next)
        EACH (entry, kept->view.covers) {
            POOL_SCOPE;
            Cover *cover = entry->value;
            if (!cover->unsettled)
                continue;
            if ((cover->unsettled = is_being_written(kept, entry->key)))
                timer_start(&verdicts->settling, STILL_OPEN_MS, settle, verdicts);
            else
                passing_settle(kept, entry->key, true);
        }
}

static Texts hidden_under_other_names(const Kept *kept) {
    Texts paths = {0};
    EACH (masked, kept->share->masked)
        if (masks_remember_path(kept->share, masked->key) &&
            !rules_hiding(rules_of(kept), (Candidate){kept->share->top, masked->key}, NULL))
            PUSH(&paths, masked->key);
    return paths;
}

/* The paths are the keys of share->masked, so the list has to be made anew when that changes. */
static void update_concerns(Verdicts *verdicts) {
    for (Kept *kept = verdicts->judging.first; kept; kept = kept->next) {
        Texts hidden = hidden_under_other_names(kept);
        Texts lasting = {allocate((hidden.count + 1) * sizeof *hidden.at), hidden.count};
        for (size_t i = 0; i < hidden.count; i++)
            lasting.at[i] = hidden.at[i];
        free(kept->concerns->hidden.at);
        *kept->concerns = (Concerns){kept->share->top,           kept->share->fd,
                                     kept->share->guarded,       kept->planned->walked,
                                     kept->planned->git_folders, lasting};
    }
    verdicts->judging.rules_changed = false;
}

/* The walk takes git's index at its word, and such a link's end has a name that no pattern knows.
 */
static bool judge_spared_links(const Judging *judging) {
    ignore(doubt_check());
    for (Kept *kept = judging->first; kept; kept = kept->next)
        EACH (link, kept->planned->spared_links)
            (void)hiding_follow(kept, *link);
    return doubt_check();
}

static bool send_rules(Verdicts *verdicts, bool after_walk) {
    Protection *protection = verdicts->judging.protection;
    Texts lines = {0};
    if (after_walk)
        TRY(protection_walk_all(protection, verdicts->judging.plan, &lines));
    EACH (line, lines)
        summary_note(verdicts->judging.summary, *line);
    TRY(judge_spared_links(&verdicts->judging));
    update_concerns(verdicts);
    return message_send_fds(verdicts->box->questions, VERDICT_NEW_RULES,
                            concern_pack(&protection->rules, verdicts->concerns), &verdicts->lock,
                            1);
}

static Verdict add_late_guards(const Judging *judging) {
    Texts lines = {0};
    bool added = late_guards_add(judging->protection, judging->plan, &lines);
    if (!doubt_check()) { /* a reader that has died is replaced at the next question */
        lines = (Texts){0};
        added |= late_guards_add(judging->protection, judging->plan, &lines);
    }
    EACH (line, lines)
        summary_note(judging->summary, *line);
    return added ? (Verdict){VERDICT_NEW_RULES} : GO;
}

/* Several boxes can share the kept home. */
static Verdict judge_home_pid_file(const Verdicts *verdicts, const char *inside, uint32_t id) {
    const Mount *mount = plan_mount_at(verdicts->judging.plan, inside);
    if (!mount || mount->kind != MOUNT_HOME)
        return GO;
    AUTO_CLOSE int home = open_quietly(AT_FDCWD, mount->source, O_PATH | O_DIRECTORY, 0);
    const char *reason =
        pid_locks_holder(&(Share){mount->source, mount->target, home},
                         path_below(inside, mount->target), id, verdicts->box->pid);
    if (!reason)
        return GO;
    summary_refused(verdicts->judging.summary,
                    (Refusal){text_format("a change of %s", inside), reason, .told = true});
    return RESULT(EBUSY);
}

static Verdict judge_elsewhere(const Verdicts *verdicts, const Message *question) {
    const Judging *judging = &verdicts->judging;
    if (question->type == ASK_LATE_GUARDS)
        return add_late_guards(judging);
    if (question->type == ASK_TOUCHED)
        touches_after(judging->touches, 0, message_number(question, ASKED_DETAIL));
    const Making *making = &judging->protection->making;
    if (question->type == ASK_AWAKE && making->awake)
        making->awake(making->owner);
    if (question->type == ASK_NOTHING || question->type == ASK_TOUCHED ||
        question->type == ASK_AWAKE)
        return GO;
    const char *inside = message_text(question, ASKED_PATH);
    if (question->type == ASK_HOME_PID_FILE)
        return judge_home_pid_file(verdicts, inside,
                                   (uint32_t)message_number(question, ASKED_DETAIL));
    const Mount *mount = plan_mount_at(judging->plan, inside);
    if (question->type == ASK_POINTER) {
        if (worktree_check(judging->protection, inside))
            return GO;
        summary_refused(judging->summary,
                        (Refusal){text_format("a worktree at %s", path_parent(inside)),
                                  text_copy(error_text()), .told = true});
        return RESULT(EPERM);
    }
    if (question->type == ASK_MAKING)
        making_ends_in(&judging->protection->making, MAKING_MS);
    else if (question->type == ASK_READ_ONLY)
        environments_note_change(judging->plan, judging->summary, inside);
    else if (message_number(question, ASKED_DETAIL))
        summary_refused(judging->summary, (Refusal){SET_ID_REFUSED, .told = true});
    else if (mount && mount->kind != MOUNT_TEMP)
        summary_note(judging->summary, SET_ID_LEFT_OFF);
    return GO;
}

static Verdict touch(const Kept *kept, const char *path, Deed deed) {
    const char *top = kept->share->top, *folder = kept->judging->touches
                                                      ? touches_before(kept->judging->touches, top,
                                                                       real_path(kept, path), deed)
                                                      : top;
    const char *rest = folder ? path_below(folder, top) : NULL;
    return rest ? RESULT(TOUCH_LEFT_OUT + (int)strlen(rest)) : GO;
}

/* Most programs answer EXDEV by copying, so only for git is it a refusal. */
static Verdict move(Kept *kept, const char *from, const char *to, bool exchanges, bool by_git) {
    Verdict verdict = folder_changes_move(kept, from, to, exchanges);
    if (by_git && kept->share->guarded && verdict.kind == VERDICT_DONE && verdict.value == EXDEV)
        return refusal_of(
            kept, EXDEV, "git's move of", from,
            "it would put files under a guard or take them from one; use mv, and then git add",
            NULL);
    if (verdict.kind == VERDICT_GO && kept->share->guarded)
        touches_before_move(kept->judging->touches, real_path(kept, from), real_path(kept, to));
    return verdict;
}

static Verdict judge_pid_file(const Kept *kept, const char *path, uint32_t id) {
    const char *reason = pid_locks_holder(kept->share, path, id, kept->view.box->pid);
    return reason ? refusal_of(kept, EBUSY, "a change of", path, reason, NULL) : GO;
}

static Verdict judge(Kept *kept, Message *question) {
    const char *path = message_text(question, ASKED_PATH),
               *detail = message_text(question, ASKED_DETAIL);
    int file = question->fd_count ? question->fds[0] : -1;
    if (view_catch_up(&kept->view, path))
        return TRY_AGAIN;
    switch (question->type) {
    case ASK_READ:
        return file_changes_read(kept, path, file, detail);
    case ASK_FOLLOW:
        return hiding_follow(kept, path);
    case ASK_CHANGE:
        return file_changes_change(kept, path);
    case ASK_CREATE:
        return file_changes_create(kept, path);
    case ASK_PUT:
        return file_changes_put(kept, path,
                                (NewFile){file, detail[0] ? detail : NULL,
                                          (mode_t)message_number(question, ASKED_MODE)});
    case ASK_MAY_REMOVE:
        return file_changes_may_remove(kept, path);
    case ASK_REMOVE:
        return file_changes_remove(kept, path);
    case ASK_MAKE_FOLDER:
        return folder_changes_make(kept, path);
    case ASK_REMOVE_FOLDER:
        return folder_changes_remove(kept, path);
    case ASK_MOVE:
    case ASK_EXCHANGE:
        return move(kept, path, detail, question->type == ASK_EXCHANGE,
                    message_number(question, ASKED_MODE));
    case ASK_TOUCH:
        return touch(kept, path, (Deed)message_number(question, ASKED_MODE));
    case ASK_MOVED:
        return folder_changes_moved(kept, path, detail);
    case ASK_DRAFT:
        return refusal_of(kept, EACCES, "the use of", path,
                          "it is a draft of hako's, which can only be removed", NULL);
    case ASK_PID_FILE:
        return judge_pid_file(kept, path, (uint32_t)message_number(question, ASKED_DETAIL));
    case ASK_LINK:
        return hiding_refuse_link(kept, path);
    case ASK_RUN:
        return hiding_run(kept, path);
    case ASK_IGNORES:
        return hiding_ignores(kept, path);
    case ASK_TOO_LONG:
        summary_refused(kept->judging->summary,
                        (Refusal){text_format("the use of .../%s", path),
                                  "its path is too long to be judged; move its folder higher up",
                                  .told = true});
        return RESULT(ENAMETOOLONG);
    case ASK_HEAD:
        return git_files_before_head(kept, path);
    case ASK_HISTORY:
        return passing_history(kept->judging, real_path(kept, path)) ? GO
                                                                     : refusal_failed(kept, path);
    default:
        return RESULT(ENOSYS);
    }
}

static bool answer(Verdicts *verdicts, Message *question) {
    size_t share = message_number(question, ASKED_SHARE);
    if (question->type == ASK_RULES)
        return send_rules(verdicts, message_number(question, ASKED_DETAIL));
    ignore(doubt_check());
    Verdict verdict = question->type >= ASK_POINTER      ? judge_elsewhere(verdicts, question)
                      : share < verdicts->concerns.count ? judge(&verdicts->kept[share], question)
                                                         : RESULT(EINVAL);
    AUTO_CLOSE int file = verdict.kind == VERDICT_FILE ? verdict.value : -1;
    if (!doubt_check()) { /* a failed look is no absence */
        summary_note(verdicts->judging.summary, error_text());
        verdict = verdict.kind == VERDICT_GO ? RESULT(EIO) : verdict;
    }
    if (question->type >= ASK_CHANGE && question->type <= ASK_PUT)
        timer_start(&verdicts->settling, SETTLE_MS, settle, verdicts);
    uint64_t removed_names = 0, copied_names = 0;
    for (const Kept *kept = verdicts->judging.first; kept; kept = kept->next) {
        removed_names |= kept->view.removed_names;
        copied_names |= kept->view.copied_names;
    }
    return message_send_fds(verdicts->box->questions, (uint8_t)verdict.kind,
                            TEXTS(number_field((uint64_t)verdict.value),
                                  number_field(removed_names), number_field(copied_names)),
                            &file, file >= 0);
}

static void on_question(void *owner) {
    Verdicts *verdicts = owner;
    AUTO_MESSAGE Message question = {0};
    if (message_receive(verdicts->box->questions, &question) && answer(verdicts, &question))
        return;
    watch_stop(&verdicts->questions);
    if (errno == EPIPE || errno == ECONNRESET)
        return;
    summary_note(
        verdicts->judging.summary,
        text_format("the run was ended, because a masked or guarded path could not be judged: %s",
                    error_text()));
    box_kill(verdicts->box);
}

/* The host may lack the guarded folder that a held file is in. */
static bool make_place(Kept *kept, const char *folder) {
    struct stat info;
    if (stat_beneath(kept->share->fd, folder, &info))
        return S_ISDIR(info.st_mode);
    TRY(is_guarded(kept, folder, S_IFDIR) && make_place(kept, path_parent(folder)));
    AUTO_CLOSE int made = make_beneath(kept->share->fd, folder, 0777);
    map_put(&kept->view.made, folder, NULL);
    return made >= 0;
}

static bool can_show(Kept *kept, const Change *change) {
    struct stat info;
    bool denies;
    mode_t type = (change->after.mode ? change->after.mode : change->before.mode) & S_IFMT;
    bool masked = hiding_rule(kept, change->path, &denies);
    TRY(!hiding_bars_copy(kept, change->path));
    TRY((is_guarded(kept, change->path, type) || masked ||
         concern_may_steer(rules_of(kept), kept->concerns, (Entry){change->path, type})) &&
        !view_has_mount(&kept->view, change->path) && git_files_make_place(kept, change->path));
    return stat_beneath(kept->share->fd, change->path, &info)
               ? !S_ISDIR(info.st_mode)
               : change->after.mode && make_place(kept, path_parent(change->path));
}

static bool show_held(Kept *kept) {
    Held held = kept->share->held;
    Changes changes;
    Texts paths = {0};
    bool left_over = held_has_stubs(held);
    if (!kept->share->guarded || !(left_over || held_any(held)))
        return true;
    TRY(held_list(held, &changes));
    EACH (change, changes) {
        HeldEntry entry;
        if (git_view_exists(kept->share, change->path))
            TRY(git_view_refresh(kept->share, change->path));
        TRY(held_refresh(held, change->path) && held_look(held, change->path, &entry));
        if (entry.held && can_show(kept, change))
            PUSH(&paths, change->path);
    }
    TRY(view_show(&kept->view, paths));
    EACH (path, paths) /* a killed run has not judged them */
        view_cover(&kept->view, *path)->touched = left_over;
    return true;
}

static bool may_hide(const void *kept, const char *path) {
    return hiding_rule(kept, path, &(bool){0});
}

Verdicts *verdicts_open(const Plan *plan, Protection *protection, const Box *box,
                        const Review *review, Summary *summary, Touches *touches) {
    Verdicts *verdicts = NEW(Verdicts);
    size_t count = protection->shared.count;
    Kept *kept = count ? pool_allocate(count * sizeof *kept) : NULL;
    *verdicts = (Verdicts){{plan, protection, summary, touches, kept,
                            .tracked = {plan, &protection->rules}, .review = review},
                           box,
                           {pool_allocate(count * sizeof(Concerns)), count},
                           kept};
    for (size_t i = 0; i < count; i++) {
        ProtectedShare *planned = &protection->shared.at[i];
        kept[i] =
            (Kept){&verdicts->judging,
                   &planned->share,
                   planned,
                   &verdicts->concerns.at[i],
                   {&planned->share, box, .stubs = -1, .may_hide = may_hide, .owner = &kept[i]},
                   i + 1 < count ? &kept[i + 1] : NULL};
    }
    update_concerns(verdicts);
    protection->making.known = true;
    verdicts->lock =
        open(path_join(protection->place->state, "moves"), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    bool good = (verdicts->lock >= 0 || fail_errno("cannot open the lock for moves")) &&
                watch_start(&verdicts->questions, box->questions, EPOLLIN, on_question, verdicts);
    for (size_t i = 0; good && i < count; i++)
        good = show_held(&kept[i]) ||
               fail_context("cannot show the changes that are held for %s", kept[i].share->top);
    if (good)
        return verdicts;
    const char *why = text_copy(error_text());
    verdicts_close(verdicts, &(Texts){0});
    return error_adopt(why), NULL;
}

static void settle_for_good(Kept *kept) {
    bool denies;
    EACH (entry, kept->view.covers)
        if (((const Cover *)entry->value)->touched)
            passing_settle(kept, entry->key, true);
    EACH (entry, kept->view.covers) {
        POOL_SCOPE;
        HeldEntry now;
        if (((const Cover *)entry->value)->touched)
            passing_settle_removal(kept, entry->key);
        /* The store keeps no copy of a secret file that the host has. */
        if (hiding_rule(kept, entry->key, &denies) &&
            held_look(kept->share->held, entry->key, &now) && !now.held)
            ignore(held_drop(kept->share->held, entry->key));
    }
}

void verdicts_close(Verdicts *verdicts, Texts *lines) {
    if (!verdicts)
        return;
    watch_stop(&verdicts->questions);
    timer_stop(&verdicts->settling);
    close_fd(&verdicts->lock);
    for (Kept *kept = verdicts->judging.first; kept; kept = kept->next) {
        bool changed = kept->view.covers.count;
        settle_for_good(kept);
        if (kept->share->guarded && !view_end(&kept->view))
            PUSH(lines, text_copy(error_text()));
        if (changed && !protection_announce(place_of(kept), kept->share, lines))
            PUSH(lines, text_copy(error_text()));
        free(kept->concerns->hidden.at);
        map_free_all(&kept->unedited);
    }
    EACH (entry, verdicts->judging.histories)
        history_leave(entry->value);
    map_free_all(&verdicts->judging.histories);
    map_free_all(&verdicts->judging.configs);
    map_free_all(&verdicts->judging.dotenvs);
    map_free(&verdicts->judging.edits_seen);
    tracked_forget(&verdicts->judging.tracked);
}
