#include "calls/host_sockets.h"

#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>

#include "plan/sockets.h"

enum { OPEN_BOUND_FILE = 0x89e0 }; /* SIOCUNIXFILE */

static bool is_bound_to(int process, int number, const struct stat *file) {
    AUTO_CLOSE int copy = (int)syscall(SYS_pidfd_getfd, process, number, 0);
    int family = 0;
    TRY(copy >= 0 &&
        getsockopt(copy, SOL_SOCKET, SO_DOMAIN, &family, &(socklen_t){sizeof family}) == 0 &&
        family == AF_UNIX);
    AUTO_CLOSE int bound = ioctl(copy, OPEN_BOUND_FILE);
    struct stat info;
    return fstat(bound, &info) == 0 && info.st_ino == file->st_ino && info.st_dev == file->st_dev;
}

/* By number, since a process that cannot be dumped does not let its descriptors be listed. */
static bool holds_socket(const char *pid, const struct stat *file) {
    const char *status = file_text(AT_FDCWD, text_format("/proc/%s/status", pid));
    const char *size = status ? strstr(status, "\nFDSize:") : NULL;
    AUTO_CLOSE int process = (int)syscall(SYS_pidfd_open, strtol(pid, NULL, 10), 0);
    long count = size && process >= 0 ? strtol(strchr(size, ':') + 1, NULL, 10) : 0;
    for (int number = 0; number < count; number++)
        if (is_bound_to(process, number, file))
            return true;
    return false;
}

static bool is_the_boxs(pid_t init, const struct stat *file) {
    Texts processes = TEXTS(text_format("%d", init));
    for (size_t i = 0; i < processes.count; i++) {
        const char *pid = processes.at[i];
        if (holds_socket(pid, file))
            return true;
        Texts threads = folder_names(text_format("/proc/%s/task", pid));
        EACH (thread, threads) {
            const char *listed =
                file_text(AT_FDCWD, text_format("/proc/%s/task/%s/children", pid, *thread));
            Texts children = text_split(listed ? listed : "", ' ');
            EACH (child, children)
                PUSH(&processes, *child);
        }
    }
    return false;
}

/* NULL if the file is in a folder of the box's own. */
static const char *path_on_host(const Plan *plan, int file) {
    const char *inside = link_target(AT_FDCWD, fd_path(file));
    if (!inside)
        return "a socket whose path is too long";
    const Mount *mount = plan_mount_at(plan, inside);
    TRY(mount && mount->kind != MOUNT_TEMP);
    return mount->source ? path_join(mount->source, path_below(inside, mount->target)) : inside;
}

int host_socket_named(const Call *call) {
    union {
        struct sockaddr_un address;
        char terminated[sizeof(struct sockaddr_un) + 1];
    } name = {.terminated = ""};
    size_t size = (uint32_t)call->data.args[2];
    if (size <= sizeof name.address)
        caller_memory(call, call->data.args[1], &name, size);
    return name.address.sun_family == AF_UNIX && name.address.sun_path[0]
               ? caller_open(call, AT_FDCWD,
                             name.terminated + offsetof(struct sockaddr_un, sun_path), 0)
               : -1;
}

int host_socket_held(pid_t init, const char *number) {
    AUTO_CLOSE int process = (int)syscall(SYS_pidfd_open, init, 0);
    return (int)syscall(SYS_pidfd_getfd, process, strtol(number, NULL, 10), 0);
}

const char *host_socket_path(const Plan *plan, pid_t init, int file) {
    struct statx how;
    struct stat info;
    const char *real = path_on_host(plan, file);
    TRY(real);
    if (fstat(file, &info) < 0 || statx(file, "", AT_EMPTY_PATH, 0, &how) < 0)
        return real;
    /* One that --socket names is a mount of its own. */
    TRY(S_ISSOCK(info.st_mode) && !(how.stx_attributes & STATX_ATTR_MOUNT_ROOT));
    /* A second look, because a server that forks can move its socket past the first. */
    /* NOLINTNEXTLINE(misc-redundant-expression) */
    return !is_the_boxs(init, &info) && !is_the_boxs(init, &info) && socket_is_served(file) ? real
                                                                                            : NULL;
}
