#include "changes/merge.h"

#include <errno.h>
#include <string.h>

#include "base/doubt.h"
#include "files/files.h"
#include "files/override.h"

static int open_parent(const PendingItem *item) {
    return open_beneath(AT_FDCWD, path_parent(path_join(item->top, item->path)),
                        O_PATH | O_DIRECTORY, 0);
}

static bool same_content(Version a, Version b) {
    return a.mode && b.mode && !S_ISDIR(a.mode) ? files_same(AT_FDCWD, a.file, AT_FDCWD, b.file)
                                                : (a.mode & S_IFMT) == (b.mode & S_IFMT);
}

static bool host_left_alone(const PendingItem *item, Version host) {
    return !item->unsure && same_content(host, item->change.before);
}

/* Removes what is deleted, and what stands in the way of a folder, or as one. */
static bool clear(Unasked *judge, const PendingItem *item, MergeState *state) {
    Version host = version_on_host(item), after = item->change.after;
    if (!host.mode || (after.mode && S_ISDIR(host.mode) == S_ISDIR(after.mode)))
        return true;
    if (!host_left_alone(item, host)) {
        *state = MERGE_CONFLICT;
        return true;
    }
    if (item->unasked && (after.mode || !unasked_allows(judge, item, NULL))) {
        *state = MERGE_LEFT;
        return true;
    }
    AUTO_CLOSE int parent = open_parent(item);
    if (unlinkat(parent, path_name(item->path), S_ISDIR(host.mode) ? AT_REMOVEDIR : 0) == 0)
        return true;
    if (errno != ENOTEMPTY && errno != EBUSY)
        return fail_errno("cannot remove it");
    *state = after.mode ? MERGE_CONFLICT : MERGE_APPLIED; /* it holds something that stays */
    return true;
}

static bool set_folder_mode(const PendingItem *item) {
    AUTO_CLOSE int fd =
        open_beneath(AT_FDCWD, path_join(item->top, item->path), O_PATH | O_DIRECTORY, 0);
    struct stat info;
    TRY(fd >= 0 && fstat(fd, &info) == 0);
    mode_t mode = (info.st_mode & 07000) | (item->change.after.mode & 0777);
    return chmod(fd_path(fd), mode) == 0 || fail_errno("cannot set its mode");
}

/* Leaves the result in `merged`, or NULL there if the two sides clash. */
static bool merge_text(Pending *pending, const PendingItem *item, Version host,
                       const char **merged) {
    const Version *sides[] = {&host, &item->change.before, &item->change.after};
    Texts words = TEXTS("merge-file", "-q");
    *merged = NULL;
    if (item->unsure || !S_ISREG(host.mode) || !S_ISREG(sides[1]->mode) || !S_ISREG(sides[2]->mode))
        return true;
    TRY(pending_scratch(pending));
    for (size_t i = 0; i < COUNT(sides); i++) {
        const char *copy = text_format("%s/side-%zu", pending->scratch, i);
        TRY(files_copy(AT_FDCWD, sides[i]->file, AT_FDCWD, copy) && chmod(copy, 0600) == 0);
        PUSH(&words, copy);
    }
    Git git = pending_scratch_git(pending);
    const char *ours = words.at[2], *base = words.at[3], *theirs = words.at[4];
    if (files_same(AT_FDCWD, ours, AT_FDCWD, base))
        *merged = theirs;
    else if (files_same(AT_FDCWD, theirs, AT_FDCWD, base) ||
             files_same(AT_FDCWD, theirs, AT_FDCWD, ours) ||
             (pending->git.program && git_run(&git, words, NO_INPUT, NULL)))
        *merged = ours;
    mode_t flipped = sides[1]->mode ^ sides[2]->mode;
    mode_t mode = (host.mode & ~flipped) | (sides[2]->mode & flipped);
    return !*merged || chmod(*merged, mode & 0777) == 0 || fail_errno("cannot set its mode");
}

static bool put_file(Pending *pending, Unasked *judge, const PendingItem *item, MergeState *state) {
    const char *target = path_join(item->top, item->path), *stamp = stamp_at(target);
    Version host = version_on_host(item), before = item->change.before;
    const char *source = item->change.after.file;
    if (versions_same(host, item->change.after))
        return true;
    bool plain = host.mode ? !item->unsure && versions_same(host, before)
                           : !item->unsure && (!before.mode || S_ISDIR(before.mode));
    if (!plain) {
        TRY(merge_text(pending, item, host, &source));
        *state = MERGE_MERGED;
    }
    if (source && item->unasked && !unasked_allows(judge, item, source)) {
        *state = MERGE_LEFT;
        return true;
    }
    if (!source || !text_is(stamp, stamp_at(target))) {
        *state = MERGE_CONFLICT;
        return true;
    }
    /* With the time of now, so that build tools see that it is new. */
    TRY(doubt_check() && files_copy(AT_FDCWD, source, AT_FDCWD, target));
    AUTO_CLOSE int parent = open_parent(item);
    utimensat(parent, path_name(item->path), NULL, AT_SYMLINK_NOFOLLOW);
    return true;
}

static bool put(Pending *pending, Unasked *judge, const PendingItem *item, MergeState *state) {
    const char *target = path_join(item->top, item->path);
    bool folder = S_ISDIR(item->change.after.mode);
    if (!item->change.after.mode)
        return true;
    AUTO_CLOSE int made = make_beneath(AT_FDCWD, folder ? target : path_parent(target), 0777);
    if ((made < 0 && (errno == ENOTDIR || errno == ELOOP)) ||
        (folder && item->unsure && S_ISDIR(item->change.before.mode))) {
        *state = MERGE_CONFLICT;
        return true;
    }
    return made >= 0 && (folder ? set_folder_mode(item) : put_file(pending, judge, item, state));
}

/* A review's scan has done this for its own folders. */
static void open_closed_folders(const Pending *pending, const MergeState *states) {
    for (size_t i = 0; i < pending->items.count; i++) {
        POOL_SCOPE;
        const PendingItem *item = &pending->items.at[i];
        if (states[i] == MERGE_WANTED && item->held &&
            ((S_ISDIR(item->change.after.mode) && ~item->change.after.mode & S_IRWXU) ||
             (faccessat(AT_FDCWD, path_parent(path_join(item->top, item->path)), W_OK | X_OK,
                        AT_EACCESS) < 0 &&
              errno == EACCES)))
            files_override_modes();
    }
}

typedef struct {
    int folder; /* -1 if no mode was changed */
    mode_t mode;
} Opened;

/* Where there are no user namespaces, a read-only folder is made writable for one step. */
static Opened open_up_parent(const PendingItem *item) {
    const char *path = path_parent(path_join(item->top, item->path));
    struct stat info;
    if (faccessat(AT_FDCWD, path, W_OK | X_OK, AT_EACCESS) == 0 || errno != EACCES)
        return (Opened){-1};
    AUTO_CLOSE int folder = open_beneath(AT_FDCWD, path, O_PATH | O_DIRECTORY, 0);
    return folder >= 0 && fstat(folder, &info) == 0 && files_open_up(folder, S_IRWXU)
               ? (Opened){take_fd(&folder), info.st_mode & 07777}
               : (Opened){-1};
}

static void close_again(Opened *opened) {
    if (opened->folder >= 0)
        chmod(fd_path(opened->folder), opened->mode);
    close_fd(&opened->folder);
}

/* One of the two steps of an item: `clear` before any is `put`. */
static bool take_step(Pending *pending, Unasked *judge, PendingItem *item, MergeState *state,
                      bool clearing) {
    POOL_SCOPE;
    if (*state != MERGE_WANTED)
        return true;
    __attribute__((cleanup(close_again))) Opened opened = open_up_parent(item);
    item->unsure |= pending_is_stale(item);
    if ((clearing ? clear(judge, item, state) : put(pending, judge, item, state)) && doubt_check())
        return true;
    error_prefix("cannot apply %s", item->change.path);
    return fail_mend("nothing is lost: mend that, and run hako apply again");
}

/* Of a submodule, a nested repository or another worktree. Its config and hooks stand alone. */
static const char *git_folder_of(const PendingItem *item) {
    TRY(item->layer && !item->guarded && strstr(text_format("/%s", item->change.path), "/.git/"));
    const char *folder = path_parent(item->path);
    while (folder[0] && !looks_like_git_folder(TEXTS(item->top), folder))
        folder = path_parent(folder);
    folder = path_clean(path_join(item->top, folder));
    return text_is(folder, item->top) ? NULL : folder;
}

/* Half of one side's gc, or of its refs, would break a repository that both have worked in. */
static void keep_repositories_whole(const Pending *pending, MergeState *states) {
    AUTO_MAP Map clashing = {0};
    for (int marking = 0; marking < 2; marking++)
        for (size_t i = 0; i < pending->items.count; i++) {
            POOL_SCOPE;
            const PendingItem *item = &pending->items.at[i];
            const char *folder = states[i] == MERGE_WANTED ? git_folder_of(item) : NULL;
            if (!folder || text_is(folder, pending->place->repository))
                continue;
            if (!marking && !host_left_alone(item, version_on_host(item)))
                map_put(&clashing, folder, NULL);
            if (marking && map_has(&clashing, folder))
                states[i] = MERGE_CONFLICT;
        }
}

bool merge_items(Pending *pending, Unasked *judge, MergeState *states) {
    PendingItem *items = pending->items.at;
    size_t count = pending->items.count;
    TRY(pending_scratch(pending));
    open_closed_folders(pending, states);
    keep_repositories_whole(pending, states);
    TRY(doubt_check());
    for (size_t i = count; i-- > 0;)
        TRY(take_step(pending, judge, &items[i], &states[i], true));
    for (size_t i = 0; i < count; i++)
        TRY(take_step(pending, judge, &items[i], &states[i], false));
    for (size_t i = 0; i < count; i++)
        states[i] = states[i] == MERGE_WANTED ? MERGE_APPLIED : states[i];
    return true;
}

bool merge_flush(const char *folder) {
    AUTO_CLOSE int top = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return (top >= 0 && syncfs(top) == 0) || fail_errno("cannot write %s to the disk", folder);
}
