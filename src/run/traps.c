#include "run/traps.h"

#include <linux/seccomp.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "base/loop.h"
#include "run/network.h"

/* Linux 6.6: caller and supervisor hand the processor straight to each other. */
#define SET_LISTENER_FLAGS SECCOMP_IOW(4, __u64)
enum { WAKE_ON_SAME_PROCESSOR = 1 };

static Watch listener;

void traps_continue(uint64_t token) {
    struct seccomp_notif_resp reply = {.id = token, .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE};
    ioctl(listener.fd, SECCOMP_IOCTL_NOTIF_SEND, &reply);
}

void traps_program_name(pid_t pid, char *out, size_t size) {
    const char *path = link_target(AT_FDCWD, text_format("/proc/%d/exe", pid));
    snprintf(out, size, "%s", path ? path_name(path) : "");
}

static Bytes read_memory(pid_t pid, uint64_t address, void *out, size_t size) {
    struct iovec ours = {out, size}, theirs = {(void *)(uintptr_t)address, size};
    ssize_t got = process_vm_readv(pid, &ours, 1, &theirs, 1, 0);
    return bytes_at(out, got > 0 ? (size_t)got : 0);
}

static bool hold_connect(const struct seccomp_notif *call) {
    struct sockaddr_in6 name;
    Address address;
    uint16_t port;
    pid_t pid = (pid_t)call->pid;
    return address_from_socket(read_memory(pid, call->data.args[1], &name, sizeof name), &address,
                               &port) &&
           network_before_connect(call->id, pid, (int)call->data.args[0], address, port);
}

static void on_call(void *unused) {
    (void)unused;
    struct seccomp_notif call = {0};
    if (!(listener.events & EPOLLIN))
        watch_stop(&listener);
    else if (ioctl(listener.fd, SECCOMP_IOCTL_NOTIF_RECV, &call) == 0 &&
             !(call.data.nr == SYS_connect && hold_connect(&call)))
        traps_continue(call.id);
}

bool traps_start(const Run *run) {
    if (run->box.listener < 0)
        return true;
    ioctl(run->box.listener, SET_LISTENER_FLAGS, WAKE_ON_SAME_PROCESSOR);
    return watch_start(&listener, run->box.listener, EPOLLIN, on_call, NULL);
}
