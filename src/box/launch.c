#include "box/launch.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "base/helpers.h"
#include "base/message.h"
#include "base/process.h"
#include "box/obstacles.h"
#include "box/orphans.h"
#include "box/plan_pack.h"
#include "box/skeleton.h"
#include "confine/identity.h"
#include "plan/writable.h"
#include "protocol/init.h"

typedef struct {
    const char *init;
    Identity user;
    int channel, socket_channel;
} Launch;

/* Returns only on failure. The exec leaves nothing of the supervisor's memory in the box. */
static bool become_init(Launch *launch) {
    /* Its own session, so that the user's terminal is not its controlling one. */
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || setsid() < 0)
        return fail_errno("cannot detach the box");
    if (!identity_map(launch->user, launch->user))
        return fail_context("cannot map your user into the box");
    /* Every process of the box inherits this, and none can change init's own. */
    if (!file_write(AT_FDCWD, "/proc/self/oom_score_adj", bytes_of("1000"), 0))
        return fail_context("cannot make the box the first to go when memory runs out");
    if (unshare(CLONE_NEWNS) < 0)
        return fail_errno("cannot make the box's namespaces");
    TRY(identity_keep_capabilities());
    /* Run through a read-only mount, it cannot be reopened for writing by way of /proc. */
    int program = mounts_host_tree(&(Mount){MOUNT_SHARE, .source = launch->init});
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    TRY(program >= 0 && keep_only_fds((int[]){null, null, HELPER_STDERR < 0 ? null : HELPER_STDERR,
                                              launch->channel, launch->socket_channel, program},
                                      INIT_PROGRAM + 1));
    launch->channel = INIT_CHANNEL;
    syscall(SYS_execveat, INIT_PROGRAM, "", (char *[]){"hako-init", NULL},
            helper_environment("").at, AT_EMPTY_PATH);
    return fail_errno("cannot run hako-init");
}

/* It ends the box when its channel closes. If it is killed, its processes come to this one. */
static bool start_bare(const Box *box, Launch launch, pid_t *out) {
    TRY(prctl(PR_SET_CHILD_SUBREAPER, 1) == 0 || fail_errno("cannot adopt the box's processes"));
    *out = process_start(
        &(Program){launch.init, TEXTS("hako-init", INIT_BARE, box->folder), helper_environment(""),
                   "/", (int[]){-1, -1, HELPER_STDERR, launch.channel, launch.socket_channel}, 5,
                   .own_session = true, .outlives = true});
    return *out > 0;
}

static bool start_init(Box *out) {
    int ends[2], socket_ends[2];
    const char *init = helper_path("hako-init");
    TRY(init && channel_make(ends));
    AUTO_CLOSE int ours = ends[0], theirs = ends[1];
    TRY(channel_make(socket_ends));
    AUTO_CLOSE int our_sockets = socket_ends[0], their_sockets = socket_ends[1];
    Launch launch = {init, {geteuid(), getegid()}, theirs, their_sockets};
    if (out->is_bare) {
        TRY(start_bare(out, launch, &out->pid));
        out->channel = take_fd(&ours);
        out->socket_channel = take_fd(&our_sockets);
        return true;
    }
    /* Init makes the other namespaces, while the supervisor plans. */
    long flags = CLONE_NEWUSER | CLONE_NEWPID | CLONE_PIDFD | SIGCHLD;
    pid_t pid = (pid_t)syscall(SYS_clone, flags, NULL, &out->pidfd, NULL, NULL);
    if (pid == 0) {
        close(ours); /* so that the supervisor's end is noticed, even before the signal is set */
        ignore(become_init(&launch));
        ignore(message_send(launch.channel, INIT_FAILED,
                            TEXTS(error_text(), number_field((uint64_t)errno))));
        _exit(125);
    }
    if (pid < 0) {
        error_set_errno("cannot make the box's namespaces");
        return obstacles_name(errno);
    }

    out->pid = pid;
    out->channel = take_fd(&ours);
    out->socket_channel = take_fd(&our_sockets);
    return true;
}

bool box_open(bool is_bare, const char *state, Box *out) {
    *out = (Box){.is_bare = is_bare,
                 .folder = is_bare ? skeleton_folder(state) : NULL,
                 .channel = -1,
                 .socket_channel = -1,
                 .listener = -1,
                 .questions = -1,
                 .calls = -1,
                 .root = {-1, -1},
                 .sockets = {-1, -1, -1}};
    return start_init(out);
}

static bool prepare_state(const Plan *plan) {
    EACH (mount, plan->mounts) {
        if (mount->kind == MOUNT_HOME) { /* it may lie in another one, which a box has written */
            AUTO_CLOSE int made = make_beneath(AT_FDCWD, mount->source, 0700);
            TRY(made >= 0);
        }
        /* It can be hidden only if it exists, and the box must not be the one that makes it. */
        if (mount->kind == MOUNT_SHARE && path_below(plan->request->place.config, mount->source))
            TRY(folder_make(plan->request->place.config));
    }
    return writable_record(plan);
}

static bool send_plan(const Plan *plan, int channel) {
    AUTO_BUFFER Buffer packed = {0};
    plan_pack(plan, &packed);
    EACH (mount, plan->mounts) {
        AUTO_CLOSE int tree = mount->tree > 0 ? mount->tree : -1;
        TRY(tree < 0 || message_send_fds(channel, INIT_TREE, NO_FIELDS, &tree, 1));
    }
    AUTO_CLOSE int file = memory_file(buffer_bytes(&packed));
    return file >= 0 && message_send_fds(channel, INIT_PLAN, NO_FIELDS, &file, 1);
}

bool box_launch(const Plan *plan, Box *box) {
    box->broker_finishes = box->is_bare || (plan->brokered && plan->traps_sockets);
    TRY(prepare_state(plan));
    TRY(!box->is_bare || skeleton_make(box->folder, plan->mounts, &box->root));
    /* If init has given up, box_await tells why. */
    return send_plan(plan, box->channel) || errno == EPIPE || errno == ECONNRESET;
}

bool box_await(Box *box) {
    for (;;) {
        AUTO_MESSAGE Message message = {0};
        if (!message_receive(box->channel, &message)) {
            box_end(box);
            return fail_context("the box ended while it was being built");
        }
        if (message.type == INIT_NETWORK) {
            box->sockets = (BoxSockets){message_take_fd(&message, 0), message_take_fd(&message, 1),
                                        message_take_fd(&message, 2)};
        } else if (message.type == INIT_BUILT) {
            size_t first = box->is_bare ? 0 : 2;
            if (box->is_bare)
                box->starter = (pid_t)message_number(&message, 0);
            else
                box->root = (BoxRoot){message_take_fd(&message, 0), message_take_fd(&message, 1)};
            box->listener = message_take_fd(&message, first);
            box->questions = message_take_fd(&message, first + 1);
            box->calls = message_take_fd(&message, first + 2);
            return true;
        } else {
            box_end(box);
            error_adopt(message_text(&message, 0));
            return !box->is_bare && obstacles_name((int)message_number(&message, 1));
        }
    }
}

void box_end(Box *box) {
    /* The kernel ends the whole pid namespace with its init, before init can be reaped. */
    if (box->pid > 0 && kill(box->pid, box->is_bare ? SIGTERM : SIGKILL) == 0 &&
        kill(box->pid, SIGCONT) == 0 && process_wait(box->pid) != 0 && box->is_bare)
        orphans_end();
    box->pid = 0;
}
