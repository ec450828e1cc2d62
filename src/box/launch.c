#include "box/launch.h"

#include <errno.h>
#include <linux/capability.h>
#include <linux/securebits.h>
#include <linux/sockios.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/message.h"
#include "base/process.h"
#include "box/init_protocol.h"
#include "box/landlock.h"
#include "box/obstacles.h"
#include "box/seccomp.h"
#include "box/writable.h"

typedef struct {
    const Plan *plan;
    uid_t uid;
    gid_t gid;
    int channel, socket_channel;
    int network; /* the namespace, once it is made */
} Launch;

static bool write_setting(const char *path, const char *value) {
    return file_write(AT_FDCWD, path, bytes_of(value), 0);
}

static bool map_user(const Launch *launch) {
    /* A process that may not dump core may not write its own maps either. */
    return (prctl(PR_SET_DUMPABLE, 1) == 0 && write_setting("/proc/self/setgroups", "deny") &&
            write_setting("/proc/self/uid_map", text_format("%u %u 1", launch->uid, launch->uid)) &&
            write_setting("/proc/self/gid_map",
                          text_format("%u %u 1", launch->gid, launch->gid))) ||
           fail_context("cannot map your user into the box");
}

static bool make_network(int channel, int *namespace) {
    BoxSockets sockets;
    if (unshare(CLONE_NEWNET) < 0)
        return fail_errno("cannot make the box's namespaces");
    TRY(loopback_start(&sockets));
    if ((*namespace = ioctl(sockets.routes, SIOCGSKNS)) < 0)
        return fail_errno("cannot open the box's network namespace");
    return message_send_fds(channel, INIT_NETWORK, NO_FIELDS,
                            (int[]){sockets.routes, sockets.dns_udp, sockets.dns_tcp}, 3);
}

static _Noreturn void give_up(int channel) {
    ignore(message_send(channel, INIT_FAILED, TEXTS(error_text(), number_field((uint64_t)errno))));
    _exit(125);
}

static void *network_thread(void *owner) {
    POOL_SCOPE;
    Launch *launch = owner;
    if (!make_network(launch->channel, &launch->network))
        give_up(launch->channel);
    return NULL;
}

/* A network namespace takes about as long to make as the mounts, so a thread makes it meanwhile. */
static bool enter_network_and_root(Launch *launch, BoxRoot *root) {
    pthread_t thread;
    if (!launch->plan->own_network)
        return mounts_enter(launch->plan, root);
    if (pthread_create(&thread, NULL, network_thread, launch) != 0)
        return make_network(launch->channel, &launch->network) && mounts_enter(launch->plan, root);
    TRY(mounts_enter(launch->plan, root));
    return ((errno = pthread_join(thread, NULL)) == 0 &&
            setns(launch->network, CLONE_NEWNET) == 0) ||
           fail_errno("cannot enter the box's namespaces");
}

static bool drop_privileges(void) {
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct none[2] = {0};
    /* Without NOROOT, uid 0 would get its capabilities back at the next exec. */
    bool good = prctl(PR_SET_SECUREBITS, SECBIT_NOROOT | SECBIT_NOROOT_LOCKED) == 0;
    for (int capability = 0; good && prctl(PR_CAPBSET_DROP, capability) == 0;)
        capability++;
    if (!good || errno != EINVAL || syscall(SYS_capset, &header, none) < 0)
        return fail_errno("cannot drop the capabilities");
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 ||
           fail_errno("cannot drop the right to new privileges");
}

/* Returns only on failure. The exec leaves nothing of the supervisor's memory in the box. */
static bool become_init(Launch *launch) {
    const Plan *plan = launch->plan;
    BoxRoot root;
    int listener;
    /* Its own session, so that the user's terminal is not its controlling one. */
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || setsid() < 0)
        return fail_errno("cannot detach the box");
    TRY(map_user(launch) && enter_network_and_root(launch, &root));
    TRY(drop_privileges() && landlock_enter_box(plan, root.root) &&
        seccomp_enter_box(plan, &listener));
    TRY(message_send_fds(launch->channel, INIT_BUILT, NO_FIELDS,
                         (int[]){root.root, root.stash, listener}, listener >= 0 ? 3 : 2));
    AUTO_CLOSE int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    TRY(keep_only_fds((int[]){null, null, HELPER_STDERR < 0 ? null : HELPER_STDERR, launch->channel,
                              launch->socket_channel},
                      5));
    launch->channel = INIT_CHANNEL;
    execve(INIT_INSIDE, (char *[]){"hako-init", NULL}, (char **)helper_environment("").at);
    return fail_errno("cannot run hako-init");
}

static bool prepare_state(const Plan *plan) {
    EACH (mount, plan->mounts) {
        if (mount->kind == MOUNT_HOME)
            TRY(folder_make(mount->source));
        /* It can be hidden only if it exists, and the box must not be the one that makes it. */
        if (mount->kind == MOUNT_SHARE && path_below(plan->request->place.config, mount->source))
            TRY(folder_make(plan->request->place.config));
    }
    return writable_record(plan);
}

bool box_launch(const Plan *plan, Box *out) {
    TRY(prepare_state(plan));
    int ends[2], socket_ends[2];
    TRY(channel_make(ends) && channel_make(socket_ends));
    Launch launch = {plan, geteuid(), getegid(), ends[1], socket_ends[1], -1};
    *out = (Box){.channel = ends[0],
                 .socket_channel = socket_ends[0],
                 .listener = -1,
                 .root = {-1, -1},
                 .sockets = {-1, -1, -1}};
    long flags = CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWIPC | CLONE_NEWUTS |
                 CLONE_NEWCGROUP | CLONE_PIDFD | SIGCHLD;
    out->pid = (pid_t)syscall(SYS_clone, flags, NULL, &out->pidfd, NULL, NULL);
    if (out->pid == 0) {
        close(ends[0]); /* so that the supervisor's end is noticed, even before the signal is set */
        ignore(become_init(&launch));
        give_up(launch.channel);
    }
    close_fd(&launch.channel);
    close_fd(&launch.socket_channel);
    EACH (mount, plan->mounts)
        if (mount->tree > 0)
            close(mount->tree);
    if (out->pid > 0)
        return true;
    error_set_errno("cannot make the box's namespaces");
    return obstacles_name(errno);
}

bool box_await(Box *box) {
    for (;;) {
        AUTO_MESSAGE Message message = {0};
        if (!message_receive(box->channel, &message)) {
            box_end(box);
            return fail_context("the box ended while it was being built");
        }
        int fds[] = {message_take_fd(&message, 0), message_take_fd(&message, 1),
                     message_take_fd(&message, 2)};
        if (message.type == INIT_NETWORK) {
            box->sockets = (BoxSockets){fds[0], fds[1], fds[2]};
        } else if (message.type == INIT_BUILT) {
            box->root = (BoxRoot){fds[0], fds[1]};
            box->listener = fds[2];
            return true;
        } else {
            box_end(box);
            error_adopt(message_text(&message, 0));
            return obstacles_name((int)message_number(&message, 1));
        }
    }
}

void box_end(Box *box) {
    /* The kernel ends the whole pid namespace with its init, before init can be reaped. */
    if (box->pid > 0 && kill(box->pid, SIGKILL) == 0)
        ignore(process_wait(box->pid));
    box->pid = 0;
}
