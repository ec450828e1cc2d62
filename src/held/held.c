#include "held/held.h"

#include <errno.h>
#include <stdio.h>

#include "base/map.h"
#include "base/sha.h"
#include "files/content.h"
#include "files/files.h"
#include "format/glob.h"
#include "held/sides.h"
#include "held/stub.h"

enum { SHADOW_FILES_MAX = 10000, SHADOW_BYTES_MAX = 256 << 20, HASHED_MAX = 256 << 10 };

Held held_of(const Place *place, const char *top) {
    /* The last part is the version of the format. */
    return (Held){top, text_format("%s/workspaces/%s/held/1", place->state, place_key(top)),
                  place->state};
}

const char *held_copy_of(Held held, const char *path) {
    return path_join(path_join(held.store, "tree"), path);
}

const char *held_base_of(Held held, const char *path) {
    return path_join(path_join(held.store, "base"), path);
}

/* Sorted, and each once. */
static bool files_of_both(int a, int b, const char *path, Texts *out) {
    TRY(files_below(a, path, out) && files_below(b, path, out));
    texts_sort_unique(out);
    return true;
}

bool held_list(Held held, Changes *out) {
    SIDES(sides);
    Texts paths = {0};
    *out = (Changes){0};
    if (!file_exists(held.store))
        return true;
    TRY(sides_open(held.store, held.top, &sides) &&
        files_of_both(sides.tree, sides.base, "", &paths));
    EACH (path, paths)
        if (sides_differ(&sides, *path))
            PUSH(out, (Change){*path,
                               {side_mode(sides.base, *path), held_base_of(held, *path)},
                               {side_mode(sides.tree, *path), held_copy_of(held, *path)}});
    return true;
}

/* Makes one side of the store what the host has at this path. */
static bool follow_host(const Sides *sides, int side, const char *path) {
    if (host_mode(sides->host, path))
        return files_copy(sides->host, path, side, path);
    return !side_mode(side, path) || remove_beneath(side, path);
}

/* The same change at this path is news again. */
static void take_back_announcement(Held held, const char *path) {
    AUTO_CLOSE int list = open(path_join(held.store, "announced"), O_WRONLY | O_APPEND | O_CLOEXEC);
    ignore(list >= 0 && write_all(list, bytes_of(text_format("\n%s", sha256_hex(bytes_of(path))))));
}

bool held_forget(Held held, const char *path) {
    SIDES(sides);
    TRY(sides_open(held.store, held.top, &sides));
    TRY(side_remove_stub(sides.host, path));
    take_back_announcement(held, path);
    /* A running box keeps seeing the file; where the box put a folder in its place, that goes. */
    return (!host_mode(sides.host, path) || side_mode(sides.tree, path) ||
            remove_beneath(sides.tree, path)) &&
           (follow_host(&sides, sides.tree, path) || errno == ENOTDIR || errno == ELOOP) &&
           follow_host(&sides, sides.base, path);
}

static bool is_unchanged(int a, int b, const char *path) {
    struct stat first, second;
    return stat_beneath(a, path, &first) && stat_beneath(b, path, &second) &&
           S_ISREG(first.st_mode) && first.st_size == second.st_size &&
           (first.st_mode & 0777) == (second.st_mode & 0777) &&
           nanoseconds(first.st_mtim) == nanoseconds(second.st_mtim);
}

static bool refresh(const Sides *sides, const char *path) {
    POOL_SCOPE;
    if (is_unchanged(sides->host, sides->base, path) ||
        (sides_differ(sides, path) && !side_matches_host(sides, sides->tree, path)))
        return true;
    /* The tree first: stopped between the two, the next refresh still finds the work to do. What
     * cannot be copied because the box has put something else in the way stays held. */
    return follow_host(sides, sides->tree, path)
               ? follow_host(sides, sides->base, path) || errno == ENOTDIR || errno == EISDIR
               : errno == ENOTDIR || errno == ELOOP || errno == EISDIR || errno == EACCES;
}

static bool is_passed(const char *name, Texts passed) {
    EACH (pattern, passed)
        if (glob_matches_name(*pattern, name))
            return true;
    return false;
}

static bool check_size(int dir, Texts paths) {
    off_t bytes = 0;
    struct stat info;
    EACH (path, paths)
        bytes += stat_beneath(dir, *path, &info) ? info.st_size : 0;
    errno = EFBIG;
    return (paths.count <= SHADOW_FILES_MAX && bytes <= SHADOW_BYTES_MAX) ||
           fail("it has more than %d files or %s", SHADOW_FILES_MAX, text_size(SHADOW_BYTES_MAX));
}

bool held_shadow(Held held, const char *path, Texts passed) {
    SIDES(sides);
    Texts paths = {0}, names = {0};
    TRY(sides_open(held.store, held.top, &sides) && side_make_folder(sides.tree, path));
    TRY(files_names(sides.host, path, &names) && files_below(sides.base, path, &paths));
    EACH (name, names) {
        const char *entry = path_join(path, *name);
        struct stat info;
        if (!is_passed(*name, passed))
            TRY(files_below(sides.host, entry, &paths));
        else if (texts_have(passed, *name) && stat_beneath(sides.host, entry, &info) &&
                 S_ISDIR(info.st_mode))
            TRY(side_make_folder(sides.tree, entry)); /* the real one is mounted there */
    }
    TRY(check_size(sides.host, paths));
    EACH (each, paths)
        TRY(refresh(&sides, *each));
    return true;
}

bool held_refresh(Held held, const char *path) {
    SIDES(sides);
    Texts paths = {0};
    TRY(sides_open(held.store, held.top, &sides) &&
        files_of_both(sides.host, sides.base, path, &paths) && check_size(sides.host, paths));
    EACH (each, paths)
        TRY(refresh(&sides, *each));
    return true;
}

static int open_parent_to_write(int dir, const char *path) {
    int parent = open_beneath(dir, path_parent(path), O_PATH | O_DIRECTORY, 0);
    files_open_up(parent, S_IWUSR);
    return parent;
}

const char *held_set_aside(Held held, const char *path) {
    AUTO_CLOSE int parent = open_parent_to_write(AT_FDCWD, path_join(held.top, path));
    const char *name = path_name(path), *aside = text_format("%.200s.held-by-hako", name);
    struct stat info;
    TRY(parent >= 0);
    for (unsigned n = 2; stat_beneath(parent, aside, &info); n++)
        aside = text_format("%.200s.held-by-hako-%u", name, n);
    TRY(renameat(parent, name, parent, aside) == 0 || fail_errno("cannot rename %s", path));
    return path_join(path_parent(path), aside);
}

/* What cannot be copied, for lack of room, is set aside. */
static bool take_file(Held held, const Sides *sides, const char *path) {
    AUTO_CLOSE int parent = open_parent_to_write(sides->host, path);
    const char *name = path_name(path);
    struct stat info;
    TRY(parent >= 0);
    if (stat_beneath(parent, name, &info) && is_stub(&info))
        return true;
    if (side_mode(parent, name) &&
        !(side_make_folder(sides->tree, path_parent(path)) && remove_beneath(sides->tree, path) &&
          files_copy(parent, name, sides->tree, path))) {
        const char *aside = held_set_aside(held, path);
        TRY(aside);
        return fail_context("%s could not be held, and is now named %s", path, aside);
    }
    return (unlinkat(parent, name, 0) == 0 || fail_errno("cannot move %s out", path)) &&
           (!side_mode(sides->base, path) || remove_beneath(sides->base, path));
}

bool held_take(Held held, const char *path) {
    SIDES(sides);
    Texts paths = {0};
    bool stored = sides_open(held.store, held.top, &sides), good = true;
    if (!stored && sides.host < 0)
        sides.host = open_beneath(AT_FDCWD, held.top, O_PATH | O_DIRECTORY, 0);
    TRY(files_below(sides.host, path, &paths));
    EACH (each, paths)
        good &= take_file(held, &sides, *each);
    return good && remove_beneath(sides.host, path);
}

bool held_swap(Held held, const char *path, Bytes content) {
    TRY(held_take(held, path));
    SIDES(sides);
    TRY(sides_open(held.store, held.top, &sides));
    AUTO_CLOSE int fd = open_beneath(sides.host, path, O_WRONLY | O_CREAT | O_EXCL, 0666);
    return fd >= 0 && write_all(fd, content) && follow_host(&sides, sides.base, path);
}

static bool rewrite(int side, const char *path, Bytes content, mode_t mode) {
    TRY(side_make_folder(side, path_parent(path)) &&
        (S_ISREG(side_mode(side, path)) || remove_beneath(side, path)));
    AUTO_CLOSE int fd = open_beneath(side, path, O_WRONLY | O_CREAT, 0600);
    return fd >= 0 && ((content_replace(fd, content) && fchmod(fd, mode) == 0) ||
                       fail_errno("cannot hold %s", path));
}

bool held_put(Held held, const char *path, Bytes before, Bytes after) {
    SIDES(sides);
    TRY(sides_open(held.store, held.top, &sides));
    mode_t mode = (host_mode(sides.host, path) & 0777) | 0600;
    return rewrite(sides.tree, path, after, mode) && rewrite(sides.base, path, before, mode);
}

bool held_release(Held held, const char *path, bool (*stay)(void *owner, const char *file),
                  void *owner) {
    SIDES(sides);
    Texts paths = {0};
    struct stat info;
    if (!stat_beneath(AT_FDCWD, held_copy_of(held, path), &info) || !S_ISDIR(info.st_mode))
        return true;
    TRY(sides_open(held.store, held.top, &sides) && files_below(sides.tree, path, &paths));
    EACH (each, paths)
        if (side_mode(sides.tree, *each) && !stat_beneath(sides.host, *each, &info) &&
            !stay(owner, *each))
            TRY(files_copy(sides.tree, *each, sides.host, *each) &&
                remove_beneath(sides.tree, *each));
    return true;
}

/* A box can make any number of huge empty files, so a large one goes by its size and time. */
static void add_signature(const Change *change, Buffer *out) {
    POOL_SCOPE;
    const char *file = change->after.file, *target = link_target(AT_FDCWD, file);
    Bytes content = bytes_of(target ? target : "");
    struct stat info;
    if (S_ISREG(change->after.mode) && !read_beneath(AT_FDCWD, file, HASHED_MAX, &content) &&
        stat_beneath(AT_FDCWD, file, &info))
        content = bytes_of(
            text_format("%jd %jd", (intmax_t)info.st_size, (intmax_t)nanoseconds(info.st_mtim)));
    const char *facts = text_format("%o %s %s", change->after.mode & (S_IFMT | S_IXUSR),
                                    sha256_hex(content), change->path);
    buffer_add_text(out, sha256_hex(bytes_of(facts)));
}

bool held_news(Held held, Texts *out) {
    const char *file = path_join(held.store, "announced"), *before = file_text(AT_FDCWD, file);
    Texts known = text_split(before ? before : "", '\n'), now = {0};
    AUTO_MAP Map announced = {0};
    Changes changes;
    EACH (each, known)
        map_put(&announced, *each, NULL);
    TRY(held_list(held, &changes));
    EACH (change, changes) {
        AUTO_BUFFER Buffer signature = {0};
        add_signature(change, &signature);
        PUSH(&now, buffer_text(&signature));
        if (!map_has(&announced, now.at[now.count - 1]) ||
            map_has(&announced, sha256_hex(bytes_of(change->path))))
            PUSH(out, change->path);
    }
    if (!changes.count)
        return !before || remove_beneath(AT_FDCWD, file);
    const char *after = text_join(now, "\n");
    return text_is(before, after) || file_replace(AT_FDCWD, file, bytes_of(after), 0600);
}

bool held_any(Held held) {
    return file_exists(path_join(held.store, "announced"));
}
