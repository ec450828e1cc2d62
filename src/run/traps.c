#include "run/traps.h"

#include <limits.h>
#include <linux/seccomp.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "base/loop.h"
#include "box/seccomp.h"
#include "run/network.h"
#include "run/summary.h"
#include "workspace/git_calls.h"
#include "workspace/review.h"
#include "workspace/upkeep.h"

/* Linux 6.6: caller and supervisor hand the processor straight to each other. */
#define SET_LISTENER_FLAGS SECCOMP_IOW(4, __u64)
enum { WAKE_ON_SAME_PROCESSOR = 1, SHORT_PATH = 256 };

typedef struct seccomp_notif Call;

static Watch listener;

static void answer(uint64_t token, int result) {
    struct seccomp_notif_resp reply = {
        .id = token,
        .error = result > 0 ? -result : 0,
        .flags = result == TRAP_CONTINUE ? SECCOMP_USER_NOTIF_FLAG_CONTINUE : 0};
    ioctl(listener.fd, SECCOMP_IOCTL_NOTIF_SEND, &reply);
}

void traps_continue(uint64_t token) {
    answer(token, TRAP_CONTINUE);
}

void traps_program_name(pid_t pid, char *out, size_t size) {
    const char *path = link_target(AT_FDCWD, text_format("/proc/%d/exe", pid));
    snprintf(out, size, "%s", path ? path_name(path) : "");
}

/* As much as can be read: it stops short at a page that is not mapped. */
static Bytes read_memory(const Call *call, uint64_t address, void *out, size_t size) {
    struct iovec ours = {out, size}, theirs = {(void *)(uintptr_t)address, size};
    ssize_t got = process_vm_readv((pid_t)call->pid, &ours, 1, &theirs, 1, 0);
    return bytes_at(out, got > 0 ? (size_t)got : 0);
}

static const char *read_text(const Call *call, uint64_t address) {
    char buffer[PATH_MAX];
    Bytes memory = read_memory(call, address, buffer, SHORT_PATH), text = {0};
    if (!take_until(&memory, '\0', &text)) {
        memory = read_memory(call, address, buffer, sizeof buffer);
        ignore(take_until(&memory, '\0', &text));
    }
    return bytes_text(text);
}

/* The path as the box sees it, with the links in its folders resolved there. */
static const char *resolve(const Run *run, const Call *call, PathArguments where) {
    const char *path = read_text(call, call->data.args[where.path]);
    int dir = where.dir < 0 ? AT_FDCWD : (int)call->data.args[where.dir];
    const char *base =
        path[0] == '/' ? "/"
                       : link_target(AT_FDCWD, dir == AT_FDCWD
                                                   ? text_format("/proc/%u/cwd", call->pid)
                                                   : text_format("/proc/%u/fd/%d", call->pid, dir));
    path = path_clean(path_join(base ? base : "/", path));
    AUTO_CLOSE int parent =
        open_in_root(run->box.root.root, path_parent(path), O_PATH | O_DIRECTORY);
    const char *real = parent < 0 ? NULL : link_target(AT_FDCWD, fd_path(parent));
    return real ? path_join(real, path_name(path)) : path;
}

static int refuse(int result, const char *subject) {
    if (result > 0)
        summary_add((Trouble){true, subject, NULL, error_text(), NULL});
    return result;
}

static int judge_rename(const Run *run, const Call *call, const CreatingCall *kind,
                        const char *name) {
    if (policy_is(&run->request->policy, FILES_MODE, "review")) {
        int error =
            review_before_rename(&run->plan, &run->box.root, resolve(run, call, kind->from));
        if (!error && call->data.nr == SYS_renameat2 && call->data.args[4] & RENAME_EXCHANGE)
            error = review_before_rename(&run->plan, &run->box.root, resolve(run, call, kind->to));
        if (error)
            return error;
    }
    if (!text_after(name, "config"))
        return TRAP_CONTINUE;
    const char *to = resolve(run, call, kind->to);
    return refuse(git_before_rename(&run->covers, resolve(run, call, kind->from), to),
                  text_format("an edit of %s", place_short(&run->request->place, to)));
}

static int judge_creating(const Run *run, const Call *call, const CreatingCall *kind) {
    const char *path = path_clean(read_text(call, call->data.args[kind->to.path])),
               *name = path_name(path);
    if (upkeep_is_behind())
        upkeep_hurry_for(resolve(run, call, kind->to));
    upkeep_before_creating((pid_t)call->pid, call->data.nr, path);
    if (kind->renames)
        return judge_rename(run, call, kind, name);
    if (!text_is(name, ".git"))
        return TRAP_CONTINUE;
    path = resolve(run, call, kind->to);
    return refuse(git_before_creating(&run->covers, path),
                  text_format("a worktree at %s", path_parent(path)));
}

static bool hold_connect(const Call *call) {
    struct sockaddr_in6 name;
    Address address;
    uint16_t port;
    return address_from_socket(read_memory(call, call->data.args[1], &name, sizeof name), &address,
                               &port) &&
           network_before_connect(call->id, (pid_t)call->pid, (int)call->data.args[0], address,
                                  port);
}

static void on_call(void *run) {
    Call call = {0};
    if (!(listener.events & EPOLLIN)) {
        watch_stop(&listener);
        return;
    }
    if (ioctl(listener.fd, SECCOMP_IOCTL_NOTIF_RECV, &call) < 0)
        return;
    const CreatingCall *kind = seccomp_creating_call(call.data.nr);
    if (kind)
        answer(call.id, judge_creating(run, &call, kind));
    else if (call.data.nr != SYS_connect || !hold_connect(&call))
        traps_continue(call.id);
}

bool traps_start(Run *run) {
    if (run->box.listener < 0)
        return true;
    ioctl(run->box.listener, SET_LISTENER_FLAGS, WAKE_ON_SAME_PROCESSOR);
    return watch_start(&listener, run->box.listener, EPOLLIN, on_call, run);
}
