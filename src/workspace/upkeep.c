#include "workspace/upkeep.h"

#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>

#include "base/loop.h"
#include "base/message.h"
#include "box/amend.h"
#include "workspace/authors.h"
#include "workspace/folder_watch.h"
#include "workspace/git_folders.h"
#include "workspace/masks.h"
#include "workspace/originals.h"

/* Closing an inotify instance takes longer than a short run does, so watching starts late, with a
 * look at what has happened until then. */
enum { START_MS = 20, WHOLE_TREE_MS = 2000, REMEMBERED_MAX = 1 << 20, WATCHED_DEPTH = 8 };

/* Beside inotify's bits: the event is the making of this very path. */
enum { NAMED_NOW = 1 << 20 };

static struct {
    Covers *covers;
    const Plan *plan;
    const Box *box;
    void (*tell)(const char *line);
    bool started, ended, masks_changed;
    Timer timer;
    Map box_made;  /* inodes of matches of a mask that are the box's own */
    Map contents;  /* real path of a guarded file to a Buffer: as it last was for certain */
    Map uncovered; /* real paths that were open to the box for a moment, to their Covered */
} upkeep;

static void lay(Mounts mounts) {
    if (mounts.count && !upkeep.ended && !box_amend(upkeep.box, mounts)) {
        upkeep.tell(text_format(
            "the run was ended, because a mask or guard could not be put back: %s", error_text()));
        box_kill(upkeep.box);
    }
}

/* A box that ends loses all its mounts at once, before the supervisor hears of it. */
static bool has_mount_at(const char *inside) {
    if (box_has_mount_at(upkeep.box, inside))
        return true;
    upkeep.ended |= !box_has_mount_at(upkeep.box, "/proc");
    return false;
}

static bool is_covered(const Share *share, const char *path) {
    return has_mount_at(path_join(share->inside, path));
}

static void save_masks(void) {
    EACH (covered, upkeep.covers->shared)
        if (upkeep.masks_changed && !masks_save(&covered->share))
            upkeep.tell(error_text());
    upkeep.masks_changed = false;
}

static void keep_mask(Share *share, const Finding *finding, bool rewritten) {
    struct stat info;
    Mount mount;
    bool known = masks_remember_path(share, finding->path),
         covered = is_covered(share, finding->path);
    if (!stat_beneath(share->fd, finding->path, &info) || (covered && !rewritten))
        return;
    const char *inode = number_field(info.st_ino);
    if (!known && share->guarded && authors_box_named(path_name(finding->path)))
        map_put(&upkeep.box_made, inode, NULL);
    if ((!known && map_has(&upkeep.box_made, inode)) || !masks_decide(share, finding, &mount))
        return;
    if (covered ? !mount.content.size : has_mount_at(mount.target))
        return;
    lay((Mounts){&mount, 1});
    upkeep.masks_changed = true;
    if (!covered && !upkeep.ended)
        upkeep.tell(text_format(
            "%s was %s on the host during the run; the box %s before it was masked", finding->path,
            known ? "replaced" : "created",
            box_holds_open(upkeep.box, &info) ? "opened it" : "could have read it in the moment"));
}

static void remember_content(const Covered *covered, const char *path) {
    const Share *share = &covered->share;
    const char *real = path_join(share->top, path);
    Buffer *buffer = map_get(&upkeep.contents, real);
    Bytes content;
    if (upkeep.plan->restores)
        originals_remember(upkeep.covers->place, covered, path);
    if (!read_beneath(share->fd, path, REMEMBERED_MAX, &content))
        return;
    if (!buffer)
        map_put(&upkeep.contents, real, buffer = allocate(sizeof *buffer));
    buffer_drop(buffer, buffer->size);
    buffer_add(buffer, content);
}

static void lay_guard(Covered *covered, const char *path) {
    Mounts mounts = {0};
    struct stat info;
    if (upkeep.ended)
        return;
    if (stat_beneath(covered->share.fd, path, &info) && S_ISDIR(info.st_mode) &&
        (masks_lie_in(&covered->share, path) ||
         !held_shadow(covered->share.held, path, rules_passed_in(path))))
        PUSH(&mounts,
             (Mount){MOUNT_FREEZE, path_join(covered->share.inside, path), .why = "guard"});
    else
        covers_guard(covered, path, "guard", &mounts);
    lay(mounts);
}

/* A new file, so that a descriptor which the box still holds leads nowhere. */
static void restore(Covered *covered, const char *path) {
    const Share *share = &covered->share;
    const char *real = path_join(share->top, path);
    const Buffer *before = map_get(&upkeep.contents, real);
    Bytes now;
    map_put(&upkeep.uncovered, real, NULL);
    /* With no box left to put a guard in, hako's own write would look like another change. */
    if (upkeep.ended && before && read_beneath(share->fd, path, REMEMBERED_MAX, &now) &&
        now.size == before->size &&
        (!now.size || memcmp(now.data, buffer_bytes(before).data, now.size) == 0))
        return;
    if (!(before ? held_swap(share->held, path, buffer_bytes(before))
                 : held_take(share->held, path)))
        upkeep.tell(error_text());
    AUTO_CLOSE int restored =
        originals_mode(real) ? open_beneath(share->fd, path, O_RDONLY, 0) : -1;
    if (restored >= 0)
        fchmod(restored, originals_mode(real) & 0777);
    lay_guard(covered, path);
    upkeep.tell(text_format("the box may have written to the guarded %s while it was being "
                            "replaced, so the new content is held",
                            path));
}

/* A quiet box says who made a name only at the moment of its making. At a later event or look, the
 * file may be one that the box made earlier. */
static bool is_the_hosts(const Covered *covered, const char *path, uint32_t event) {
    return (event & NAMED_NOW && authors_box_is_quiet()) ||
           authors_box_cannot_have_made(covered->share.fd, path) ||
           journal_overlooked(&covered->journal, &covered->share, path);
}

static void keep_guard(Covered *covered, const char *path, uint32_t event) {
    const Share *share = &covered->share;
    const Rules *rules = &upkeep.covers->rules;
    const char *real = path_join(share->top, path);
    struct stat info;
    if (!stat_beneath(share->fd, path, &info) ||
        rules_cover(rules, rules->unguards, (Candidate){share->top, path, S_ISDIR(info.st_mode)}))
        return;
    bool owned = journal_owns(&covered->journal, share, path), quiet = authors_box_is_quiet();
    if (event & IN_CLOSE_WRITE && map_get(&upkeep.uncovered, real)) {
        restore(covered, path);
        return;
    }
    if (is_covered(share, path) && !upkeep.ended) {
        if (!map_get(&upkeep.uncovered, real) && (event || !map_has(&upkeep.contents, real)))
            remember_content(covered, path);
        return;
    }
    if (is_the_hosts(covered, path, event))
        journal_own(&covered->journal, share, path);
    else if (!owned && authors_box_named(path_name(path)))
        return; /* the box's own, which the sweep takes */
    lay_guard(covered, path);
    /* From a mount namespace of its own, a box can replace a guarded file itself. */
    if (owned && !S_ISDIR(info.st_mode) &&
        (box_holds_open(upkeep.box, &info) ||
         (upkeep.plan->restores && !quiet && (event || !upkeep.ended))))
        restore(covered, path);
    else if (owned && event & IN_MOVED_TO)
        map_put(&upkeep.uncovered, real, covered);
    else
        remember_content(covered, path);
}

static void keep_git_folder(Covered *covered, const char *git_dir, const char *only,
                            uint32_t event) {
    const Share *share = &covered->share;
    const Rules *rules = &upkeep.covers->rules;
    Texts controls = text_split(GIT_CONTROL_PATHS, ' ');
    bool existed = texts_have(covered->git_folders, git_dir);
    if (is_covered(share, git_dir) && git_dir[0] && !upkeep.ended)
        return;
    EACH (control, controls) {
        const char *path = path_join(git_dir, *control);
        struct stat info;
        if ((only && !text_is(only, path)) || !stat_beneath(share->fd, path, &info) ||
            rules_cover(rules, rules->unguards,
                        (Candidate){share->top, path, S_ISDIR(info.st_mode)}))
            continue;
        if (journal_owns(&covered->journal, share, path) || is_the_hosts(covered, path, event))
            keep_guard(covered, path, event);
        else if (upkeep.plan->restores && S_ISREG(info.st_mode) && !info.st_size)
            continue; /* an inner sandbox's mount point; the sweep takes it if it stays */
        else if (existed && !S_ISDIR(info.st_mode))
            ignore(held_take(share->held, path)); /* else the sweep says why not */
        else if (existed)
            lay_guard(covered, path);
    }
}

static void watch(Covered *covered, const char *path) {
    folder_watch_add(path_join(covered->share.top, path), covered, path);
}

static void watch_git_folder(Covered *covered, const char *path) {
    watch(covered, path);
    watch(covered, path_join(path, "objects/info"));
    watch(covered, path_join(path, "hooks"));
}

static bool is_worth_watching(const Covered *covered, const char *path) {
    return text_split(path, '/').count <= WATCHED_DEPTH ||
           rules_reach_below(&upkeep.covers->rules, (Candidate){covered->share.top, path, true});
}

static void keep_finding(Covered *covered, const Finding *finding, uint32_t event) {
    POOL_SCOPE;
    if (finding->kind == FOUND_MASK || finding->kind == FOUND_DENY) {
        keep_mask(&covered->share, finding, event & IN_CLOSE_WRITE);
    } else if (finding->kind == FOUND_GUARD ||
               (finding->kind == FOUND_POINTER && covered->share.guarded)) {
        keep_guard(covered, finding->path, event);
    } else if (finding->kind == FOUND_GIT && covered->share.guarded) {
        watch_git_folder(covered, finding->path);
        keep_git_folder(covered, finding->path, NULL, 0);
    }
}

static void examine(Covered *covered, const char *path, size_t budget, uint32_t event) {
    POOL_SCOPE;
    Survey survey = {&upkeep.covers->rules, &covered->share, budget};
    if (event & IN_ISDIR || !path[0]) { /* watched first, so that nothing falls between the two */
        Survey first = survey;
        survey_walk(&first, path);
        EACH (finding, first.findings)
            if (finding->kind == FOUND_FOLDER && is_worth_watching(covered, finding->path))
                watch(covered, finding->path);
    }
    survey_walk(&survey, path);
    EACH (finding, survey.findings)
        keep_finding(covered, finding,
                     text_is(finding->path, path) ? event : event & ~(uint32_t)NAMED_NOW);
    if (!path[0] && !survey.cut_short && !covered->journal.complete)
        journal_set_complete(&covered->journal);
}

/* The plan's covers outside the shared folders, such as that of /etc/resolv.conf. */
static void keep_system_covers(const char *only) {
    EACH (mount, upkeep.plan->mounts) {
        if ((mount->kind != MOUNT_MASK && mount->kind != MOUNT_DENY) ||
            (only && !text_is(only, mount->target)) || path_below(mount->target, "/proc"))
            continue;
        bool shared = false;
        EACH (covered, upkeep.covers->shared)
            shared |= path_below(mount->target, covered->share.inside) != NULL;
        if (shared)
            continue;
        folder_watch_add(path_parent(mount->target), NULL, path_parent(mount->target));
        if (!has_mount_at(mount->target))
            lay((Mounts){mount, 1});
    }
}

/* Only the host can write below a folder that the box sees a copy of. */
static void keep_shadow(const Covered *covered, const char *path) {
    EACH (shadow, covered->shadows) {
        const char *rest = path_below(path, *shadow);
        if (rest && rest[0] && !rules_passes(*shadow, rest) &&
            is_covered(&covered->share, *shadow) && !upkeep.ended)
            ignore(held_refresh(covered->share.held, path)); /* else the next start says why not */
    }
}

static void on_changed(void *tag, const char *path, uint32_t event) {
    Covered *covered = tag;
    Finding remembered;
    if (!covered) {
        keep_system_covers(path);
        return;
    }
    keep_shadow(covered, path);
    if (event & (IN_DELETE | IN_MOVED_FROM))
        return;
    if (event & (IN_CREATE | IN_MOVED_TO))
        event |= NAMED_NOW;
    if (masks_finding(&covered->share, path, &remembered))
        keep_mask(&covered->share, &remembered, event & IN_CLOSE_WRITE);
    if (!(event & IN_ISDIR) && !rules_know_name(&upkeep.covers->rules, path_name(path)))
        return;
    const char *git_dir = text_is(path_name(path), "alternates")
                              ? path_parent(path_parent(path_parent(path)))
                              : path_parent(path);
    if (text_among(path_name(path), GIT_CONTROL_NAMES) && covered->share.guarded &&
        (texts_have(covered->git_folders, git_dir) ||
         strstr(text_format("/%s/", git_dir), "/.git/")))
        keep_git_folder(covered, git_dir, path, event);
    else
        examine(covered, path, SURVEY_BUDGET, event);
}

static void on_moved(void *tag, const char *from, const char *to) {
    Covered *covered = tag;
    if (covered) {
        masks_move(&covered->share, from, to);
        upkeep.masks_changed = true;
    }
}

static void look_at_everything(size_t budget) {
    keep_system_covers(NULL);
    EACH (covered, upkeep.covers->shared) {
        Share *share = &covered->share;
        EACH (shadow, covered->shadows)
            ignore(is_covered(share, *shadow) &&
                   held_shadow(share->held, *shadow, rules_passed_in(*shadow)));
        examine(covered, "", budget, 0);
        for (size_t i = 0; i < share->masked.count; i++) {
            POOL_SCOPE;
            Finding finding;
            if (!masks_finding(share, share->masked.at[i].key, &finding))
                continue;
            watch(covered, path_parent(finding.path));
            keep_mask(share, &finding, false);
        }
    }
    save_masks();
}

static void look_again(void) {
    look_at_everything(SURVEY_BUDGET);
}

static void on_whole_tree(void *unused) {
    (void)unused;
    timer_stop(&upkeep.timer);
    look_at_everything(SIZE_MAX);
}

/* A write that began before the guard was back has its event in the queue by now. */
static bool catch_up(void) {
    bool all = folder_watch_catch_up();
    EACH (entry, upkeep.uncovered) {
        const Covered *covered = entry->value;
        if (covered)
            remember_content(covered, path_below(entry->key, covered->share.top));
    }
    map_free(&upkeep.uncovered);
    save_masks();
    return all;
}

static void start_watching(void *unused) {
    (void)unused;
    upkeep.started = true;
    timer_stop(&upkeep.timer);
    folder_watch_start((FolderEvents){on_changed, on_moved, look_again, catch_up});
    look_again();
    EACH (covered, upkeep.covers->shared)
        if (!covered->journal.complete)
            timer_start(&upkeep.timer, WHOLE_TREE_MS, on_whole_tree, NULL);
    if (folder_watch_is_polling() && upkeep.covers->shared.count)
        upkeep.tell("no inotify instance or watch was left, so masks and guards were checked only "
                    "twice a second");
}

void upkeep_start(Covers *covers, const Plan *plan, const Box *box,
                  void (*tell)(const char *line)) {
    upkeep.covers = covers;
    upkeep.plan = plan;
    upkeep.box = box;
    upkeep.tell = tell;
    authors_start(box->listener >= 0 && plan->traps_creating, catch_up);
    if (plan->restores) /* what is to be put back must be known before the command starts */
        start_watching(NULL);
    else
        timer_start(&upkeep.timer, START_MS, start_watching, NULL);
}

bool upkeep_is_behind(void) {
    EACH (covered, upkeep.covers->shared)
        if (covered->share.guarded && !covered->journal.complete)
            return true;
    return false;
}

void upkeep_hurry_for(const char *inside) {
    EACH (covered, upkeep.covers->shared) {
        const char *path = path_below(inside, covered->share.inside);
        if (!path || covered->journal.complete || !rules_guard(&upkeep.covers->rules, path))
            continue;
        if (!upkeep.started)
            start_watching(NULL);
        on_whole_tree(NULL);
    }
}

void upkeep_before_creating(pid_t thread, long call, const char *path) {
    const char *name = path_name(path);
    bool known = rules_know_name(&upkeep.covers->rules, name);
    if (known && !upkeep.started)
        start_watching(NULL);
    /* A guard that the host has just knocked off is back before the call runs. */
    if (known && folder_watch_is_polling())
        look_again();
    if (known)
        catch_up();
    authors_note(thread, call, known ? name : NULL);
}

void upkeep_stop(void) {
    upkeep.ended = true;
    catch_up();
    originals_put_back(&upkeep.contents, upkeep.tell);
}
