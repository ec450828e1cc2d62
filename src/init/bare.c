#include "init/bare.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/message.h"
#include "base/notice.h"
#include "base/process.h"
#include "box/plan_pack.h"
#include "broker/broker.h"
#include "broker/kin.h"
#include "broker/sockets.h"
#include "broker/steering.h"
#include "confine/box_calls.h"
#include "confine/identity.h"
#include "confine/landlock.h"
#include "confine/processors.h"
#include "format/shebang.h"
#include "init/serve.h"
#include "protocol/init.h"

static bool receive_plan(Buffer *packed, Plan *plan) {
    AUTO_MESSAGE Message message = {0};
    TRY(message_receive(INIT_CHANNEL, &message));
    return message.type == INIT_PLAN && message.fd_count
               ? read_all(message.fds[0], SIZE_MAX / 4, packed) &&
                     plan_unpack(buffer_bytes(packed), NULL, 0, plan)
               : fail("hako-init is of another version than hako: install hako again");
}

/* The box itself only runs programs and lists folders: every other use of a file is the broker's,
 * which also opens the held copies in the state folder. */
static bool enter_landlock(const Plan *plan, const Table *table, bool as_broker) {
    LandlockRules rules = {0};
    int ruleset;
    EACH (entry, table->rows) {
        const Row *row = entry->value;
        if (row->kind < MOUNT_MASK &&
            (as_broker || (row->kind != MOUNT_PROC && row->kind != MOUNT_PTS)))
            PUSH(&rules, (LandlockRule){row->real, true, as_broker && row->writable, as_broker});
    }
    if (as_broker) {
        PUSH(&rules, (LandlockRule){path_parent(path_parent(table->folder)), true, true, true});
        PUSH(&rules, (LandlockRule){"/dev/ptmx", true, true});
    }
    return landlock_box_rules(plan->landlock_abi, -1, rules,
                              plan->landlock_abi >= LANDLOCK_SCOPES_ABI, &ruleset) &&
           landlock_enter(ruleset);
}

static _Noreturn void give_up(void) {
    ignore(message_send(INIT_CHANNEL, INIT_FAILED, TEXTS(error_text(), "0")));
    _exit(125);
}

static BoxCalls calls_of_box(void) {
    return (BoxCalls){.traps_programs = true, .brokered = true, .bare = true};
}

/* Its domain lies inside the broker's, so only the broker can read the other's memory. */
static _Noreturn void start_commands(const Plan *plan, const Table *table, int parent) {
    int listener;
    AUTO_MESSAGE Message word = {0};
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || setsid() < 0 ||
        !enter_landlock(plan, table, false) || !box_calls_trap(calls_of_box(), &listener) ||
        !message_send_fds(parent, 1, NO_FIELDS, &listener, 1) || !message_receive(parent, &word) ||
        syscall(SYS_close_range, INIT_CHANNEL + 1, INT_MAX, 0) < 0)
        give_up();
    serve_commands(SERVE_BARE_BOX);
}

static bool confine(const Plan *plan, const Table *table) {
    struct rlimit core;
    sigset_t all;
    sigfillset(&all);
    if (sigprocmask(SIG_SETMASK, &all, NULL) < 0 || prctl(PR_SET_DUMPABLE, 0) < 0 ||
        prctl(PR_SET_CHILD_SUBREAPER, 1) < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ||
        getrlimit(RLIMIT_CORE, &core) < 0 ||
        setrlimit(RLIMIT_CORE, &(struct rlimit){core.rlim_cur, core.rlim_cur}) < 0)
        return fail_errno("cannot start init");
    return identity_drop_capabilities() &&
           (!plan->processors || processors_keep_to(plan->processors)) &&
           enter_landlock(plan, table, true) && box_calls_enter(calls_of_box(), &(int){0});
}

/* With fewer, the box would start, and then fail to open anything. */
static bool has_descriptors(void) {
    enum { NEEDED = 128 };
    struct rlimit limit;
    return (getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_max >= NEEDED) ||
           fail("the landlock wall needs a limit of at least %d open files: raise ulimit -Hn",
                NEEDED);
}

static bool build(const char *folder, pid_t *starter, Sockets **sockets) {
    POOL_SCOPE;
    AUTO_BUFFER Buffer packed = {0};
    AUTO_MESSAGE Message trapped = {0};
    Plan plan;
    Table *table;
    int child[2], questions[2], calls[2], names[2], unused[2];
    /* The box is the first to go when memory runs out. Init is not, or none would end the rest. */
    const char *score = file_text(AT_FDCWD, "/proc/self/oom_score_adj");
    AUTO_CLOSE int scoring = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
    TRY((score && scoring >= 0 && write_all(scoring, bytes_of("1000"))) ||
        fail_errno("cannot set the box's rank for a lack of memory"));
    TRY(receive_plan(&packed, &plan) && has_descriptors() && (table = table_open(folder)) &&
        table_update(table) && confine(&plan, table) && channel_make(child));
    if (!(*starter = fork()))
        start_commands(&plan, table, child[1]);
    close(child[1]);
    ignore(write_all(scoring, bytes_of(score)));
    TRY((*starter > 0 || fail_errno("cannot start a process")) &&
        message_receive(child[0], &trapped) && channel_make(questions) && channel_make(calls) &&
        channel_make(names) && channel_make(unused));
    fcntl(names[0], F_SETFL, O_NONBLOCK);
    fcntl(names[1], F_SETFL, O_NONBLOCK);
    int listener = message_take_fd(&trapped, 0);
    Broker *broker = broker_open(plan.mounts, true);
    broker_be_bare(broker, table, *sockets = sockets_open(names[1], folder), *starter);
    TRY(broker_start(broker));
    broker_serve(broker, listener, questions[1], calls[1]);
    TRY(message_send_fds(INIT_CHANNEL, INIT_NETWORK, NO_FIELDS,
                         (int[]){unused[0], unused[0], names[0]}, 3) &&
        message_send_fds(INIT_CHANNEL, INIT_BUILT, TEXTS(number_field((uint64_t)*starter)),
                         (int[]){listener, questions[0], calls[0]}, 3) &&
        message_send(child[0], 1, NO_FIELDS));
    int theirs[] = {questions[0], calls[0], names[0], unused[0], child[0]};
    for (size_t i = 0; i < COUNT(theirs); i++)
        close(theirs[i]);
    return true;
}

static bool serve_gateway(Sockets *sockets) {
    AUTO_MESSAGE Message request = {0};
    Address address;
    TRY(message_receive(INIT_SOCKET_CHANNEL, &request));
    AUTO_CLOSE int door =
        address_parse(message_text(&request, 1), &address)
            ? sockets_make_door(sockets, address, (uint16_t)message_number(&request, 2))
            : sockets_reach_server(sockets, (uint16_t)message_number(&request, 2));
    return message_send_fds(INIT_SOCKET_CHANNEL, INIT_SOCKET, NO_FIELDS, &door, door >= 0);
}

/* False once the commands have ended. The box could stop their starter, which has the deadline. */
static bool reap(int signals, pid_t starter) {
    struct signalfd_siginfo seen;
    bool goes_on = true;
    int status;
    ignore(read(signals, &seen, sizeof seen));
    steering_exclude(true);
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG | WUNTRACED | __WALL)) > 0;)
        if (pid == starter)
            goes_on = WIFSTOPPED(status) && kill(starter, SIGCONT) == 0;
    steering_exclude(false);
    return goes_on;
}

static int watch_signal(int number) {
    sigset_t wanted;
    sigemptyset(&wanted);
    sigaddset(&wanted, number);
    return signalfd(-1, &wanted, SFD_CLOEXEC);
}

/* A thread of its own takes no lock, so nothing that the box does can put off its end. */
static void *await_end(void *signals) {
    struct pollfd waits[] = {{*(int *)signals, POLLIN, 0}, {INIT_CHANNEL, 0, 0}};
    while (poll(waits, COUNT(waits), -1) < 0 && errno == EINTR)
        ;
    kin_end_box(0);
}

void bare_serve(const char *folder) {
    pid_t starter = 0;
    Sockets *sockets = NULL;
    pthread_t thread;
    if (!build(folder, &starter, &sockets))
        give_up();
    kin_prepare_end();
    int ends = watch_signal(SIGTERM);
    struct pollfd waits[] = {{watch_signal(SIGCHLD), POLLIN, 0}, {INIT_SOCKET_CHANNEL, POLLIN, 0}};
    if (ends < 0 || waits[0].fd < 0 || pthread_create(&thread, NULL, await_end, &ends))
        kin_end_box(125);
    while (poll(waits, COUNT(waits), -1) > 0) {
        POOL_SCOPE;
        if (waits[0].revents && !reap(waits[0].fd, starter))
            break;
        if (waits[1].revents && !serve_gateway(sockets))
            shutdown(INIT_SOCKET_CHANNEL, SHUT_RDWR), waits[1].fd = -1;
    }
    kin_end_box(0);
}

void bare_run_script(Texts words) {
    const char *script = link_target(AT_FDCWD, SCRIPT_LINK);
    char start[SHEBANG_MAX];
    Texts command = {0};
    if (!script)
        return;
    AUTO_CLOSE int file = open(script, O_RDONLY | O_CLOEXEC);
    ssize_t size = file < 0 ? -1 : read(file, start, sizeof start);
    errno = size < 0 ? errno : ENOEXEC;
    if (size > 0 && shebang_parse(bytes_at(start, (size_t)size), &command)) {
        PUSH(&command, script);
        for (size_t i = 1; i < words.count; i++)
            PUSH(&command, words.at[i]);
        execv(command.at[0], (char **)command.at);
    }
    notice("%s: cannot run its interpreter: %s", script, strerror(errno));
    _exit(errno == ENOENT ? 127 : 126);
}
