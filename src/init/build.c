/* Two threads build the box side by side. Capabilities, seccomp and most namespaces belong to
 * a thread, so the one that stays sees to those. The other lays out the files, and has ended before
 * the box is reported as built. */
#include "init/build.h"

#include <errno.h>
#include <limits.h>
#include <malloc.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "base/message.h"
#include "base/process.h"
#include "box/loopback.h"
#include "box/mounts.h"
#include "box/plan_pack.h"
#include "broker/broker.h"
#include "confine/box_calls.h"
#include "confine/identity.h"
#include "confine/landlock.h"
#include "confine/processors.h"
#include "protocol/init.h"

/* What the thread that lays out the files hands over. */
typedef struct {
    sem_t planned; /* posted once the next is set */
    Plan switches; /* the plan, without its mounts */
    BoxRoot root;
    int ruleset;
    Broker *broker; /* or NULL */
    pid_t thread;   /* that lays them */
} Files;

static _Noreturn void give_up(void) {
    ignore(message_send(INIT_CHANNEL, INIT_FAILED,
                        TEXTS(error_text(), number_field((uint64_t)errno))));
    _exit(125);
}

static bool await_plan(Buffer *packed, Plan *plan) {
    LIST(int) trees = {0};
    for (;;) {
        AUTO_MESSAGE Message message = {0};
        TRY(message_receive(INIT_CHANNEL, &message));
        if (message.type == INIT_TREE)
            PUSH(&trees, message_take_fd(&message, 0));
        else if (message.type == INIT_PLAN && message.fd_count)
            return read_all(message.fds[0], SIZE_MAX / 4, packed) &&
                   plan_unpack(buffer_bytes(packed), trees.at, trees.count, plan);
        else
            return fail("hako-init is of another version than hako: install hako again");
    }
}

/* Its streams were opened on the host's /dev. */
static bool take_own_null(void) {
    AUTO_CLOSE int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    return (dup2(null, 0) == 0 && dup2(null, 1) == 1 &&
            (HELPER_STDERR == 2 || dup2(null, 2) == 2)) ||
           fail_errno("cannot open /dev/null");
}

/* To free a mount, the kernel waits for every processor. So the one that init was run from is used.
 */
static void reuse_own_mount(const Plan *plan) {
    for (size_t i = plan->mounts.count; i-- > 0;)
        if (plan->mounts.at[i].kind == MOUNT_SHARE &&
            text_is(plan->mounts.at[i].target, INIT_INSIDE)) {
            plan->mounts.at[i].tree = INIT_PROGRAM;
            return;
        }
}

static void wake_other_thread(Files *files, const Plan *plan) {
    files->switches = *plan;
    files->switches.mounts = (Mounts){0};
    sem_post(&files->planned);
}

/* A socket of the host's is open only if it is shared by itself, and not by its folder. */
static bool opens_sockets(const Mount *mount, int root) {
    struct stat info;
    return mount->granted &&
           (mount->kind == MOUNT_TEMP ||
            (stat_beneath(root, mount->target + 1, &info) && S_ISSOCK(info.st_mode)));
}

static LandlockRules rules_of(const Plan *plan, int root) {
    LandlockRules rules = {0};
    if (!plan->landlock_files)
        return rules;
    PUSH(&rules, (LandlockRule){"/", .reads = true, .writes = plan->system.layer});
    EACH (mount, plan->mounts)
        PUSH(&rules, (LandlockRule){mount->target, .writes = mount->writable || mount->device,
                                    .connects = opens_sockets(mount, root)});
    return rules;
}

static void *lay_files(void *handed_over) {
    POOL_SCOPE;
    AUTO_BUFFER Buffer packed = {0};
    Files *files = handed_over;
    files->thread = gettid();
    Plan plan;
    if (!mounts_begin(&files->root) || !await_plan(&packed, &plan))
        give_up();
    wake_other_thread(files, &plan);
    reuse_own_mount(&plan);
    files->broker = plan.brokered ? broker_open(plan.mounts, plan.traps_sockets) : NULL;
    if (!mounts_enter(plan.mounts, &plan.system, &files->root) ||
        !landlock_box_rules(plan.landlock_abi, files->root.root, rules_of(&plan, files->root.root),
                            plan.landlock_scopes, &files->ruleset) ||
        (plan.guest_view && !mounts_make_view(&files->root, plan.system.base)) || !take_own_null())
        give_up();
    return NULL;
}

static bool leave_namespaces(int kinds) {
    return unshare(kinds) == 0 || fail_errno("cannot make the box's namespaces");
}

static bool make_network(void) {
    BoxSockets sockets;
    TRY(leave_namespaces(CLONE_NEWNET) && loopback_start(&sockets));
    AUTO_CLOSE int routes = sockets.routes, udp = sockets.dns_udp, tcp = sockets.dns_tcp;
    return message_send_fds(INIT_CHANNEL, INIT_NETWORK, NO_FIELDS, (int[]){routes, udp, tcp}, 3);
}

static BoxCalls calls_of(const Plan *plan) {
    return (BoxCalls){.nested = plan->nested,
                      .traps_programs = plan->traps_programs,
                      .traps_connecting = plan->own_network,
                      .traps_sockets = plan->traps_sockets,
                      .traps_creating = plan->traps_creating,
                      .traps_renaming = plan->traps_renaming,
                      .traps_copying = plan->traps_copying,
                      .brokered = plan->brokered,
                      .brokers_reading = plan->brokers_reading};
}

static bool close_from(int first) {
    return syscall(SYS_close_range, first, INT_MAX, 0) == 0 ||
           fail_errno("cannot close the descriptors");
}

/* This thread's part, all but Landlock, whose rules name the files. */
static bool confine(Files *files, int *listener) {
    TRY(leave_namespaces(CLONE_NEWIPC | CLONE_NEWUTS | CLONE_NEWCGROUP) && identity_bar_gains());
    if (TEMP_FAILURE_RETRY(sem_wait(&files->planned)) < 0)
        return fail_errno("cannot wait for the plan");
    TRY(!files->switches.own_network || make_network());
    TRY(!files->switches.processors || processors_keep_to(files->switches.processors));
    if (files->switches.brokered)
        identity_use_tracing(false);
    return (files->switches.brokered || identity_drop_capabilities()) &&
           box_calls_enter(calls_of(&files->switches), listener);
}

/* The kernel writes a core file without the broker, so only the user can allow them. */
static bool cap_core_files(void) {
    struct rlimit size;
    return (getrlimit(RLIMIT_CORE, &size) == 0 &&
            setrlimit(RLIMIT_CORE, &(struct rlimit){size.rlim_cur, size.rlim_cur}) == 0) ||
           fail_errno("cannot limit the core files");
}

/* The broker keeps its descriptors, under numbers that follow init's own. */
static bool report_with_broker(Files *files) {
    enum { LISTENER = INIT_SOCKET_CHANNEL + 1, QUESTIONS, CALLS };
    int listener, questions[2], calls[2];
    TRY(cap_core_files() && broker_start(files->broker) && identity_drop_capabilities() &&
        box_calls_trap(calls_of(&files->switches), &listener) && channel_make(questions) &&
        channel_make(calls) &&
        message_send_fds(
            INIT_CHANNEL, INIT_BUILT, NO_FIELDS,
            (int[]){files->root.root, files->root.stash, listener, questions[0], calls[0]}, 5) &&
        keep_only_fds(
            (int[]){0, 1, 2, INIT_CHANNEL, INIT_SOCKET_CHANNEL, listener, questions[1], calls[1]},
            CALLS + 1) &&
        close_from(CALLS + 1));
    broker_serve(files->broker, LISTENER, QUESTIONS, CALLS);
    return true;
}

static bool build(Files *files) {
    pthread_t thread;
    int listener;
    if (sem_init(&files->planned, 0, 0) < 0 ||
        (errno = pthread_create(&thread, NULL, lay_files, files)))
        return fail_errno("cannot start a thread");
    TRY(confine(files, &listener));
    if ((errno = pthread_join(thread, NULL)))
        return fail_errno("cannot wait for the box's files");
    TRY(landlock_enter(files->ruleset));
    /* A joined thread has only begun to end, and this one has capabilities. */
    while (tgkill(getpid(), files->thread, 0) == 0)
        sched_yield();
    /* Nothing in the box may trace init, or open its descriptors through /proc. */
    if (prctl(PR_SET_DUMPABLE, 0) < 0 || prctl(PR_SET_NAME, "hako-init") < 0)
        return fail_errno("cannot start init");
    if (files->broker)
        return report_with_broker(files);
    return message_send_fds(INIT_CHANNEL, INIT_BUILT, NO_FIELDS,
                            (int[]){files->root.root, files->root.stash, listener},
                            listener >= 0 ? 3 : 2) &&
           close_from(INIT_SOCKET_CHANNEL + 1);
}

Service build_box(void) {
    POOL_SCOPE;
    Files files;
    mallopt(M_ARENA_MAX, 1); /* a second heap would cost more than the threads' turns at one */
    if (!build(&files))
        give_up();
    return files.switches.holds_programs ? SERVE_ASKING_BOX : SERVE_BOX;
}
