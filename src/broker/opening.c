#include "broker/opening.h"

#include <errno.h>
#include <linux/limits.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/xattr.h>

#include "broker/answer.h"
#include "broker/judging.h"
#include "broker/pid_files.h"
#include "broker/process.h"
#include "broker/terminals.h"
#include "broker/walking.h"

enum {
    SET_ID = S_ISUID | S_ISGID,
    /* open leaves out the flags that it does not know, and openat2 would refuse them. */
    KNOWN_FLAGS = O_ACCMODE | O_CREAT | O_EXCL | O_TRUNC | O_APPEND | O_NONBLOCK | O_SYNC |
                  O_DIRECT | O_NOFOLLOW | O_NOATIME | O_CLOEXEC | O_TMPFILE,
    FOR_THE_NAME = O_CREAT | O_EXCL | O_NOFOLLOW,
};

/* /dev/tty is the terminal of whoever opens it. */
static int open_own_terminal(const FileRequest *request, int flags) {
    const char *terminal = process_terminal(request);
    errno = ENXIO;
    return terminal ? open(terminal, flags | O_CLOEXEC) : -1;
}

static int open_spot(const FileRequest *request, Spot *spot, int flags, mode_t mode) {
    if (S_ISCHR(spot->type) && spot->info.stx_rdev_major == 5 && !spot->info.stx_rdev_minor)
        return open_own_terminal(request, flags & ~FOR_THE_NAME);
    if (spot->area == AREA_PROC)
        return spot->type ? lookup_open_in_proc(request, spot, flags & ~FOR_THE_NAME)
                          : (errno = ENOENT, -1);
    if (spot->file >= 0)
        return open(fd_path(spot->file), (flags & ~FOR_THE_NAME) | O_CLOEXEC);
    if (S_ISDIR(spot->type)) /* a file that has taken its place was not judged */
        flags |= O_DIRECTORY;
    struct open_how how = {(unsigned)(flags | O_CLOEXEC), flags & O_CREAT ? mode : 0,
                           RESOLVE_NO_SYMLINKS};
    return (int)syscall(SYS_openat2, spot->folder, spot->name, &how, sizeof how);
}

/* A write takes these bits off, but one through a memory mapping would not. */
static bool drop_set_id(int fd, int flags) {
    struct stat info;
    return (flags & O_ACCMODE) != O_RDWR ||
           (fstat(fd, &info) == 0 && (!S_ISREG(info.st_mode) || !(info.st_mode & SET_ID) ||
                                      chmod(fd_path(fd), info.st_mode & ~(mode_t)SET_ID) == 0));
}

/* The broker itself never waits. */
static int deliver(FileRequest *request, Spot *spot, int flags, mode_t mode) {
    bool may_wait = !(flags & O_NONBLOCK);
    bool empties = flags & O_TRUNC && flags & O_ACCMODE && S_ISREG(spot->type) && spot->area >= 0 &&
                   request->areas->shares.at[spot->area].guarded;
    int fd = -1, result;
    errno = EWOULDBLOCK;
    if (!(may_wait && S_ISFIFO(spot->type)))
        fd = open_spot(request, spot, (empties ? flags & ~O_TRUNC : flags) | O_NONBLOCK | O_NOCTTY,
                       mode);
    bool writes = flags & O_ACCMODE && !(spot->info.stx_attributes & STATX_ATTR_MOUNT_ROOT);
    if (fd < 0 && errno == EWOULDBLOCK && may_wait) {
        if ((result = spot_bind(spot)) || !drop_set_id(spot->file, flags))
            return result ? result : EPERM;
        judging_done(request, writes);
        return answer_when_open(request, take_fd(&spot->file), flags & ~FOR_THE_NAME);
    }
    if (fd < 0)
        return errno == ELOOP && !S_ISLNK(spot->type) ? AGAIN : errno;
    if (spot->type && !drop_set_id(fd, flags))
        return close(fd), EPERM;
    terminals_note(request, spot, fd);
    if (may_wait)
        fcntl(fd, F_SETFL, flags);
    if (!spot->type && spot->file >= 0)
        fchmod(fd, mode);
    judging_done(request, writes);
    judging_end(request);
    result = empties ? answer_emptied(request->listener, request->call.id, fd, flags)
                     : answer_on_the_spot(request, fd, flags);
    if (result == EMFILE && !spot->type && spot->file < 0)
        unlinkat(spot->folder, spot->name, 0); /* the kernel would not have made it */
    return result ? result : ANSWERED;
}

static int create(FileRequest *request, Spot *spot, int flags, mode_t mode) {
    bool kept;
    mode_t mask;
    int result = judging_prepare(request, spot, S_IFREG, &kept);
    if (result || !process_take_umask(request, &mask))
        return result ? result : errno;
    if (kept && (result = judging_ask(request, ASK_CREATE, spot, (Particulars){0})) != GO_AHEAD)
        return result;
    /* What has appeared meanwhile was not judged. */
    result = deliver(request, spot, flags | O_EXCL, spot->file < 0 ? mode : mode & ~mask);
    if (result == ANSWERED)
        pid_files_note_made(request, spot);
    return result == EEXIST && !(flags & O_EXCL) ? AGAIN : result;
}

/* Only a bare box's comes here. The file is judged when it gets a name. */
static int create_unnamed(FileRequest *request, Spot *spot, int flags, mode_t mode) {
    int result = !spot->type ? ENOENT : spot->read_only ? EROFS : spot_bind(spot);
    if (result || !process_take_umask(request, &(mode_t){0}))
        return result ? result : errno;
    result = answer_on_the_spot(request, openat(spot->file, ".", flags | O_CLOEXEC, mode), flags);
    return result ? result : ANSWERED;
}

int opening_open(FileRequest *request, int dir, const char *path, int flags, mode_t mode) {
    SPOT(spot);
    flags &= KNOWN_FLAGS;
    bool must_be_new = (flags & (O_CREAT | O_EXCL)) == (O_CREAT | O_EXCL);
    if (flags & O_DIRECTORY && flags & O_CREAT)
        return EINVAL;
    bool cannot_be_made = flags & O_CREAT && path && text_ends_with(path, "/");
    int result =
        lookup(request, dir, path,
               flags & O_NOFOLLOW || must_be_new || cannot_be_made ? NULL : judging_link, &spot);
    if (result)
        return result;
    bool is_unnamed = (flags & O_TMPFILE) == O_TMPFILE;
    if ((is_unnamed || (flags & O_CREAT && !spot.type)) && mode & SET_ID)
        return (result = judging_tell(request, ASK_SET_ID, &spot, "1")) ? result : EPERM;
    if (is_unnamed)
        return create_unnamed(request, &spot, flags, mode & 01777);
    if (flags & O_CREAT && (spot.slash || S_ISDIR(spot.type)))
        return must_be_new && !spot.slash ? EEXIST : EISDIR;
    spot.deed = DEED_WRITE;
    if (!spot.type)
        return flags & O_CREAT ? create(request, &spot, flags, mode & 01777) : ENOENT;
    if (must_be_new)
        return EEXIST;
    if (spot.slash && !S_ISDIR(spot.type))
        return S_ISLNK(spot.type) ? opening_open(request, dir, path, flags & ~O_NOFOLLOW, 0)
                                  : ENOTDIR;
    if (S_ISLNK(spot.type))
        return ELOOP;
    if (walking_is_closed_device(request, &spot))
        return EACCES;
    if (flags & O_TRUNC && (result = pid_files_before_taking(request, &spot)))
        return result;
    spot.read_only &= !S_ISCHR(spot.type) && !S_ISFIFO(spot.type);
    result = flags & (O_ACCMODE | O_TRUNC) ? judging_change(request, &spot)
                                           : judging_read(request, &spot);
    if (!result && !(flags & (O_ACCMODE | O_TRUNC)))
        result = judging_ignores(request, &spot, flags);
    if (!result)
        result = deliver(request, &spot, flags & ~O_CREAT, 0);
    return result == ENOENT && flags & O_CREAT ? AGAIN : result;
}

int opening_find(FileRequest *request, Named named, const char *path, Spot *spot) {
    bool is_descriptor = !named.has_path || (text_is(path, "") && named.flags & AT_EMPTY_PATH);
    return !named.has_path && named.dir < 0 ? EBADF
           : is_descriptor                  ? lookup_descriptor(request, named.dir, spot)
                                            : lookup(request, named.dir, path,
                                    named.flags & AT_SYMLINK_NOFOLLOW ? NULL : judging_link, spot);
}

static int find(FileRequest *request, Named named, Spot *spot) {
    return opening_find(request, named, named.has_path ? process_text(request, named.path) : "",
                        spot);
}

int opening_may_run(FileRequest *request, Named named) {
    SPOT(spot);
    int result = find(request, named, &spot);
    if (result) /* the kernel gives its own errors */
        return result < 0 ? result : 0;
    return S_ISREG(spot.type) ? judging_run(request, &spot) : 0;
}

int opening_find_for_change(FileRequest *request, Named named, Deed deed, Spot *spot) {
    int result = find(request, named, spot);
    if (result || !spot->type || spot->area == AREA_PROC)
        return result ? result : spot->type ? EPERM : ENOENT;
    spot->deed = deed;
    spot->read_only |= spot->inside && S_ISCHR(spot->type) && !path_below(spot->inside, "/dev/pts");
    return (result = spot_bind(spot)) || S_ISLNK(spot->type) ? result
                                                             : judging_change(request, spot);
}

static bool is_guarded_folder(const FileRequest *request, const Spot *spot) {
    return S_ISDIR(spot->type) && spot->area >= 0 &&
           concern_guards(request->rules, &request->areas->shares.at[spot->area],
                          (Entry){spot->path, S_IFDIR});
}

int opening_truncate(FileRequest *request, Named named, off_t size) {
    SPOT(spot);
    int result = size < 0 ? EINVAL : opening_find_for_change(request, named, DEED_WRITE, &spot);
    return result ? result : truncate(fd_path(spot.file), size) < 0 ? errno : 0;
}

int opening_set_mode(FileRequest *request, Named named, mode_t mode) {
    SPOT(spot);
    int result = named.flags & ~(AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH)
                     ? EINVAL
                     : opening_find_for_change(request, named, DEED_NAME, &spot);
    if (result || S_ISLNK(spot.type))
        return result ? result : EOPNOTSUPP;
    bool drops = mode & SET_ID && !S_ISDIR(spot.type);
    if (is_guarded_folder(request, &spot)) /* shut, it would hide the user's own hooks */
        mode |= spot.info.stx_mode & S_IRWXU;
    if (chmod(fd_path(spot.file), drops ? mode & 01777 : mode & 07777) < 0)
        return errno;
    return drops ? judging_tell(request, ASK_SET_ID, &spot, "") : 0;
}

int opening_set_attribute(FileRequest *request, Named named) {
    SPOT(spot);
    const __u64 *words = request->call.data.args;
    const char *name = process_text(request, words[1]);
    if (!name || words[3] > XATTR_SIZE_MAX)
        return name ? E2BIG : errno == ENAMETOOLONG ? ERANGE : errno;
    void *value = pool_allocate(words[3] + 1);
    int result = process_read(request, words[2], value, words[3])
                     ? opening_find_for_change(request, named, DEED_NAME, &spot)
                     : errno;
    if (result || (is_guarded_folder(request, &spot) && !text_after(name, "user.")))
        return result ? result : EOPNOTSUPP;
    return setxattr(fd_path(spot.file), name, value, words[3], (int)words[4]) < 0 ? errno : 0;
}
