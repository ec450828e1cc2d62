#include "init/build.h"

#include <errno.h>
#include <limits.h>
#include <linux/sockios.h>
#include <pthread.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "base/message.h"
#include "base/process.h"
#include "box/identity.h"
#include "box/init_protocol.h"
#include "box/landlock.h"
#include "box/loopback.h"
#include "box/mounts.h"
#include "box/plan_pack.h"
#include "box/seccomp.h"

typedef struct {
    bool threaded;
    pthread_t thread;
    int namespace; /* or -1 */
} Network;

static _Noreturn void give_up(void) {
    ignore(message_send(INIT_CHANNEL, INIT_FAILED,
                        TEXTS(error_text(), number_field((uint64_t)errno))));
    _exit(125);
}

static bool make_network(int *namespace) {
    BoxSockets sockets;
    if (unshare(CLONE_NEWNET) < 0)
        return fail_errno("cannot make the box's namespaces");
    TRY(loopback_start(&sockets));
    AUTO_CLOSE int routes = sockets.routes, udp = sockets.dns_udp, tcp = sockets.dns_tcp;
    if ((*namespace = ioctl(routes, SIOCGSKNS)) < 0)
        return fail_errno("cannot open the box's network namespace");
    return message_send_fds(INIT_CHANNEL, INIT_NETWORK, NO_FIELDS, (int[]){routes, udp, tcp}, 3);
}

static void *network_thread(void *namespace) {
    POOL_SCOPE;
    if (!make_network(namespace))
        give_up();
    return NULL;
}

/* A network namespace takes about as long to make as the mounts, so a thread makes it meanwhile. */
static bool begin_network(Network *network) {
    network->threaded =
        pthread_create(&network->thread, NULL, network_thread, &network->namespace) == 0;
    if (network->threaded)
        process_move_aside(0);
    return network->threaded || make_network(&network->namespace);
}

static bool enter_network(Network *network) {
    if (network->threaded && (errno = pthread_join(network->thread, NULL)))
        return fail_errno("cannot wait for the box's network");
    AUTO_CLOSE int namespace = network->namespace;
    return setns(namespace, CLONE_NEWNET) == 0 || fail_errno("cannot enter the box's namespaces");
}

static bool await_plan(Network *network, Buffer *packed, Plan *plan) {
    LIST(int) trees = {0};
    for (;;) {
        AUTO_MESSAGE Message message = {0};
        TRY(message_receive(INIT_CHANNEL, &message));
        if (message.type == INIT_MAKE_NETWORK)
            TRY(begin_network(network));
        else if (message.type == INIT_TREE)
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

static bool build(Network *network) {
    Plan plan;
    BoxRoot root;
    AUTO_BUFFER Buffer packed = {0};
    int listener;
    TRY(await_plan(network, &packed, &plan) && mounts_enter(&plan, &root) && take_own_null());
    TRY((!plan.own_network || enter_network(network)) && identity_drop_privileges());
    TRY(landlock_enter_box(&plan, root.root) && seccomp_enter_box(&plan, &listener));
    /* Nothing in the box may trace init, or open its descriptors through /proc. */
    if (prctl(PR_SET_DUMPABLE, 0) < 0 || prctl(PR_SET_NAME, "hako-init") < 0)
        return fail_errno("cannot start init");
    TRY(message_send_fds(INIT_CHANNEL, INIT_BUILT, NO_FIELDS,
                         (int[]){root.root, root.stash, listener}, listener >= 0 ? 3 : 2));
    return syscall(SYS_close_range, INIT_SOCKET_CHANNEL + 1, INT_MAX, 0) == 0 ||
           fail_errno("cannot close the descriptors");
}

void build_box(void) {
    POOL_SCOPE;
    Network network = {.namespace = -1};
    if (!build(&network))
        give_up();
}
