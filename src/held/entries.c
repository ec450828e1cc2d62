#include "held/entries.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>

#include "files/content.h"
#include "held/sides.h"
#include "held/stub.h"

enum { NOTED_MAX = 64 << 20 };

bool held_look(Held held, const char *path, HeldEntry *out) {
    SIDES(sides);
    struct stat copy = {0};
    TRY(sides_open(held.store, held.top, &sides));
    mode_t mode = side_mode(sides.tree, path), host = host_mode(sides.host, path);
    ignore(mode && stat_beneath(sides.tree, path, &copy));
    *out = (HeldEntry){mode,
                       host,
                       copy.st_ino,
                       sides_differ(&sides, path),
                       side_matches_host(&sides, sides.base, path),
                       side_mode(sides.base, path) != 0};
    return true;
}

static bool put(int side, const char *path, const NewFile *file) {
    if (!file)
        return remove_beneath(side, path);
    return side_make_folder(side, path_parent(path)) &&
           (side_mode(side, path) || remove_beneath(side, path)) && files_put(*file, side, path);
}

bool held_write(Held held, const char *path, const NewFile *file) {
    SIDES(sides);
    return sides_open(held.store, held.top, &sides) && put(sides.tree, path, file);
}

static bool rewrite(int host, const char *path, Bytes content, mode_t mode) {
    struct stat info;
    TRY(S_ISREG(mode) && stat_beneath(host, path, &info) && S_ISREG(info.st_mode) &&
        info.st_nlink == 1);
    AUTO_CLOSE int fd = open_beneath(host, path, O_WRONLY, 0);
    return fd >= 0 && content_replace(fd, content) && fchmod(fd, mode & 0777) == 0 &&
           futimens(fd, NULL) == 0;
}

bool held_accept(Held held, const char *path, Bytes content, mode_t mode, bool in_place) {
    SIDES(sides);
    AUTO_CLOSE int source = S_ISREG(mode) ? memory_file(content) : -1;
    NewFile file = {source, S_ISLNK(mode) ? bytes_text(content) : NULL, mode};
    TRY((source >= 0 || !S_ISREG(mode)) && sides_open(held.store, held.top, &sides));
    if (!side_matches_host(&sides, sides.base, path))
        return fail("%s has changed on the host", path);
    if (!mode)
        return (!host_mode(sides.host, path) || remove_beneath(sides.host, path)) &&
               put(sides.base, path, NULL);
    return ((in_place && rewrite(sides.host, path, content, mode)) ||
            files_put(file, sides.host, path)) &&
           put(sides.base, path, &file);
}

bool held_drop(Held held, const char *path) {
    SIDES(sides);
    return sides_open(held.store, held.top, &sides) && side_remove_stub(sides.host, path) &&
           remove_beneath(sides.base, path) && remove_beneath(sides.tree, path);
}

static bool move_side(int side, const char *from, const char *to) {
    struct stat info;
    TRY(remove_beneath(side, to));
    return !stat_beneath(side, from, &info) ||
           (side_make_folder(side, path_parent(to)) &&
            (renameat(side, from, side, to) == 0 ||
             fail_errno("cannot move what is held in %s", from)));
}

bool held_move(Held held, const char *from, const char *to) {
    SIDES(sides);
    struct stat info;
    if (!stat_beneath(AT_FDCWD, held_copy_of(held, from), &info) &&
        !stat_beneath(AT_FDCWD, held_base_of(held, from), &info))
        return true;
    return sides_open(held.store, held.top, &sides) && move_side(sides.tree, from, to) &&
           move_side(sides.base, from, to);
}

/* The file is there while stubs may be, and each box that needs them shares its lock. It lists what
 * was made, as terminated paths, a folder's behind a slash. */
bool held_join_stubs(Held held, int *fd) {
    SIDES(sides);
    if (*fd >= 0)
        return true;
    TRY(sides_open(held.store, held.top, &sides));
    *fd = open_beneath(sides.store, "stubs", O_RDWR | O_APPEND | O_CREAT, 0600);
    return *fd >= 0 && (flock(*fd, LOCK_SH) == 0 || fail_errno("cannot lock the held changes"));
}

bool held_note_stub(int stubs, const char *path, bool is_folder) {
    const char *record = text_format("%s%s", is_folder ? "/" : "", path);
    return write_all(stubs, bytes_at(record, strlen(record) + 1));
}

static bool mark_as_stub(int fd) {
    struct stat info;
    return futimens(fd, (struct timespec[]){{STUB_SECONDS}, {STUB_SECONDS}}) == 0 &&
           fstat(fd, &info) == 0 && is_stub(&info);
}

bool held_make_stub(Held held, const char *path) {
    const char *real = path_join(held.top, path), *name = path_name(real);
    AUTO_CLOSE int parent = open_beneath(AT_FDCWD, path_parent(real), O_PATH | O_DIRECTORY, 0);
    TRY(parent >= 0);
    /* Marked before it has a name, where the file system can, so that no run takes it for a file.
     */
    AUTO_CLOSE int unnamed = openat(parent, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, STUB_MODE);
    if (unnamed >= 0 && mark_as_stub(unnamed) &&
        linkat(AT_FDCWD, fd_path(unnamed), parent, name, AT_SYMLINK_FOLLOW) == 0)
        return true;
    AUTO_CLOSE int fd = open_beneath(parent, name, O_WRONLY | O_CREAT | O_EXCL, STUB_MODE);
    if (fd < 0 || mark_as_stub(fd))
        return fd >= 0 || errno == EEXIST;
    unlinkat(parent, name, 0);
    errno = ENOTSUP;
    error_set("its file system keeps no modes or times, which mark the place of a held file");
    return fail_mend("make the file on the host, or use --unguard");
}

/* The box may have shut the folders on the way. They keep their modes. */
static bool remove_stub(int folder, const char *path) {
    const char *slash = strchr(path, '/');
    struct stat info;
    TRY(fstat(folder, &info) == 0 || fail_errno("cannot look for the stub of %s", path));
    bool opened = (info.st_mode & S_IRWXU) != S_IRWXU && files_open_up(folder, S_IRWXU);
    AUTO_CLOSE int next =
        slash ? open_quietly(folder, bytes_text(bytes_at(path, (size_t)(slash - path))),
                             O_PATH | O_DIRECTORY, 0)
              : -1;
    bool removed =
        slash ? next < 0 || remove_stub(next, slash + 1) : side_remove_stub(folder, path);
    if (opened)
        chmod(fd_path(folder), info.st_mode & 07777);
    return removed;
}

/* The user may have moved a folder with stubs in it. */
static void remove_strays(int host, const char *folder, Texts wanted) {
    POOL_SCOPE;
    Texts names = {0};
    AUTO_CLOSE int fd = open_quietly(host, folder, O_PATH | O_DIRECTORY, 0);
    ignore(fd >= 0 && folder_list(fd, &names));
    close_fd(&fd);
    EACH (name, names) {
        ignore(texts_have(wanted, *name) && side_remove_stub(host, path_join(folder, *name)));
        remove_strays(host, path_join(folder, *name), wanted);
    }
}

static void remove_noted(const Sides *sides, int stubs) {
    AUTO_BUFFER Buffer noted = {0};
    Texts strays = {0}, folders = {0};
    struct stat info;
    ignore(read_all(stubs, NOTED_MAX, &noted));
    for (Bytes rest = buffer_bytes(&noted), each; take_until(&rest, '\0', &each);) {
        const char *path = bytes_text(each);
        if (text_after(path, "/"))
            PUSH(&folders, path + 1);
        else if (side_mode(sides->tree, path) &&
                 !stat_beneath(sides->host, path_parent(path), &info) && errno == ENOENT)
            texts_add_once(&strays, path_name(path));
    }
    EACH (path, folders) {
        AUTO_CLOSE int parent = open_quietly(sides->host, path_parent(*path), O_PATH, 0);
        unlinkat(parent, path_name(*path), AT_REMOVEDIR);
    }
    if (strays.count)
        remove_strays(sides->host, "", strays);
}

bool held_has_stubs(Held held) {
    return file_exists(path_join(held.store, "stubs"));
}

static bool remove_stubs(Held held, bool for_good) {
    SIDES(sides);
    Texts paths = {0};
    if (!held_has_stubs(held))
        return true;
    TRY(sides_open(held.store, held.top, &sides));
    AUTO_CLOSE int users = open_beneath(sides.store, "stubs", O_RDWR, 0);
    if (users < 0 || flock(users, LOCK_EX | LOCK_NB) < 0)
        return true;
    TRY(files_below(sides.tree, "", &paths));
    EACH (path, paths)
        TRY(remove_stub(sides.host, *path));
    remove_noted(&sides, users);
    return for_good ? remove_beneath(sides.store, "stubs")
                    : ftruncate(users, 0) == 0 || fail_errno("cannot forget the stubs");
}

bool held_remove_stubs(Held held) {
    return remove_stubs(held, true);
}

bool held_tidy_stubs(Held held) {
    return remove_stubs(held, false);
}
