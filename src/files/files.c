#include "files/files.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "files/content.h"
#include "format/fold.h"

mode_t files_mode(int dir, const char *path, struct stat *info) {
    TRY(stat_beneath(dir, path, info));
    TRY(S_ISREG(info->st_mode) || S_ISDIR(info->st_mode) || S_ISLNK(info->st_mode));
    return info->st_mode & (S_IFMT | 0777);
}

bool files_open_up(int fd, mode_t rights) {
    struct stat info;
    return fd >= 0 && fstat(fd, &info) == 0 &&
           ((info.st_mode & rights) == rights ||
            chmod(fd_path(fd), (info.st_mode & 07777) | rights) == 0);
}

const char *files_link_target(int dir, const char *path) {
    AUTO_CLOSE int link = open_beneath(dir, path, O_PATH | O_NOFOLLOW, 0);
    return link < 0 ? NULL : link_target(link, "");
}

static int open_own(int dir, const char *path) {
    int fd = open_beneath(dir, path, O_RDONLY, 0);
    AUTO_CLOSE int handle = fd < 0 && errno == EACCES ? open_beneath(dir, path, O_PATH, 0) : -1;
    return files_open_up(handle, S_IRUSR) ? open_beneath(dir, path, O_RDONLY, 0) : fd;
}

static bool compare(int dir_a, const char *a, int dir_b, const char *b, bool if_both_absent) {
    struct stat first, second;
    bool has_a = stat_beneath(dir_a, a, &first), has_b = stat_beneath(dir_b, b, &second);
    if (!has_a || !has_b)
        return has_a == has_b && if_both_absent;
    TRY(!((first.st_mode ^ second.st_mode) & (S_IFMT | S_IXUSR)));
    if (S_ISLNK(first.st_mode))
        return text_is(files_link_target(dir_a, a), files_link_target(dir_b, b));
    if (!S_ISREG(first.st_mode) || (first.st_ino == second.st_ino && first.st_dev == second.st_dev))
        return true;
    TRY(first.st_size == second.st_size);
    AUTO_CLOSE int fd_a = open_beneath(dir_a, a, O_RDONLY, 0),
                   fd_b = open_beneath(dir_b, b, O_RDONLY, 0);
    return content_same(fd_a, fd_b, (uint64_t)first.st_size);
}

bool files_same(int dir_a, const char *a, int dir_b, const char *b) {
    return compare(dir_a, a, dir_b, b, true);
}

bool files_present_and_same(int dir_a, const char *a, int dir_b, const char *b) {
    return compare(dir_a, a, dir_b, b, false);
}

bool versions_same(Version a, Version b) {
    if (!a.mode || S_ISDIR(a.mode) || (a.mode ^ b.mode) & (S_IFMT | 0777))
        return (a.mode & (S_IFMT | 0777)) == (b.mode & (S_IFMT | 0777));
    TRY(!S_ISREG(a.mode) || !a.size || !b.size || a.size == b.size);
    return files_same(AT_FDCWD, a.file, AT_FDCWD, b.file);
}

const char *files_fingerprint(const char *real) {
    struct stat info;
    uint8_t start[16384];
    TRY(real && stat_beneath(AT_FDCWD, real, &info) && S_ISREG(info.st_mode) && info.st_size);
    AUTO_CLOSE int fd = open_beneath(AT_FDCWD, real, O_RDONLY, 0);
    ssize_t size = read(fd, start, sizeof start);
    TRY(size > 0);
    return text_format("%jd %ju", (intmax_t)info.st_size,
                       (uintmax_t)bytes_hash(bytes_at(start, (size_t)size)));
}

static bool write_new(NewFile file, int parent, const char *name) {
    struct stat info;
    if (file.target)
        return symlinkat(file.target, parent, name) == 0;
    AUTO_CLOSE int copy = open_beneath(parent, name, O_WRONLY | O_CREAT | O_EXCL, 0600);
    return copy >= 0 &&
           (file.content < 0 ||
            (fstat(file.content, &info) == 0 &&
             content_copy(file.content, copy, (uint64_t)info.st_size) &&
             futimens(copy, (struct timespec[]){info.st_atim, info.st_mtim}) == 0)) &&
           fchmod(copy, file.mode & 0777) == 0;
}

/* The caller closes out->content. */
static bool open_source(int dir, const char *path, NewFile *out) {
    struct stat info;
    *out = (NewFile){-1, files_link_target(dir, path)};
    if (out->target)
        return true;
    AUTO_CLOSE int source = open_own(dir, path);
    TRY(source >= 0 && fstat(source, &info) == 0);
    errno = EINVAL;
    TRY(S_ISREG(info.st_mode));
    *out = (NewFile){take_fd(&source), NULL, info.st_mode};
    return true;
}

bool files_copy_new(int from_dir, const char *from, int parent, const char *name) {
    NewFile file;
    bool copied = open_source(from_dir, from, &file) && write_new(file, parent, name);
    close_fd(&file.content);
    return copied;
}

bool files_is_draft(const char *name) {
    const char *hash = text_after(name_fold(name), ".hako-");
    return hash && strlen(hash) == 16 && text_only(hash, "0123456789abcdef");
}

bool files_put(NewFile file, int to_dir, const char *to) {
    POOL_SCOPE;
    AUTO_CLOSE int parent = make_beneath(to_dir, path_parent(to), 0777);
    TRY(parent >= 0);
    /* Named after its target, so that a second attempt clears away what a killed one left. */
    const char *draft =
        text_format(".hako-%016llx", (unsigned long long)bytes_hash(bytes_of(path_name(to))));
    unlinkat(parent, draft, 0);
    if (write_new(file, parent, draft) && renameat(parent, draft, parent, path_name(to)) == 0)
        return true;
    error_set_errno("cannot write %s", to);
    int saved = errno;
    unlinkat(parent, draft, 0);
    errno = saved;
    return false;
}

bool files_copy(int from_dir, const char *from, int to_dir, const char *to) {
    POOL_SCOPE;
    NewFile file;
    bool copied = (open_source(from_dir, from, &file) || fail_errno("cannot copy %s", from)) &&
                  files_put(file, to_dir, to);
    close_fd(&file.content);
    return copied;
}

bool files_names(int dir, const char *path, Texts *out) {
    AUTO_CLOSE int fd = open_beneath(dir, path, O_PATH | O_DIRECTORY, 0);
    Texts names;
    TRY(fd >= 0 && folder_list(fd, &names));
    EACH (name, names)
        PUSH(out, *name);
    return true;
}

bool files_below(int dir, const char *path, Texts *out) {
    AUTO_CLOSE int fd = open_beneath(dir, path, O_PATH | O_NOFOLLOW, 0);
    struct stat info;
    if (fd < 0 || fstat(fd, &info) < 0)
        return errno == ENOENT || errno == ENOTDIR || errno == ELOOP;
    if (!S_ISDIR(info.st_mode)) {
        PUSH(out, path);
        return true;
    }
    if ((info.st_mode & 0500) != 0500)
        files_open_up(fd, S_IRWXU);
    Texts names;
    if (!folder_list(fd, &names))
        return fail_context("%s", path);
    close_fd(&fd);
    EACH (name, names)
        TRY(files_below(dir, path_join(path, *name), out));
    return true;
}

const char *stamp_of(const struct stat *info) {
    return text_format("%llx:%llx", (unsigned long long)info->st_ino,
                       (unsigned long long)nanoseconds(info->st_ctim));
}

const char *stamp_at(const char *real) {
    struct stat info;
    return real && stat_beneath(AT_FDCWD, real, &info) ? stamp_of(&info) : NULL;
}
