#include "broker/answer.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <time.h>

#include "broker/process.h"

enum { LOOK_MS = 20, STACK_SIZE = 256 << 10 };
/* The kernel turns this into EINTR or a new start of the call, as the signal's handler asks. */
enum { RESTART_AFTER_SIGNAL = 512 };

static void send_reply(int listener, struct seccomp_notif_resp reply) {
    while (ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &reply) < 0 && errno != ENOENT &&
           errno != EINPROGRESS)
        ; /* the caller would wait for ever */
}

void answer_result(int listener, uint64_t id, int error) {
    send_reply(listener, (struct seccomp_notif_resp){.id = id, .error = -error});
}

void answer_value(int listener, uint64_t id, int64_t value) {
    send_reply(listener, (struct seccomp_notif_resp){.id = id, .val = value});
}

void answer_go_on(int listener, uint64_t id) {
    send_reply(listener,
               (struct seccomp_notif_resp){id, .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE});
}

int answer_by_kernel(const FileRequest *request) {
    answer_go_on(request->listener, request->call.id);
    return ANSWERED;
}

/* Gives its number in the caller, or a negative errno. */
static int hand_over(int listener, uint64_t id, int fd, int flags, uint32_t how) {
    struct seccomp_notif_addfd copy = {id, how, (uint32_t)fd,
                                       .newfd_flags = (uint32_t)(flags & O_CLOEXEC)};
    int number = fd < 0 ? -1 : ioctl(listener, SECCOMP_IOCTL_NOTIF_ADDFD, &copy);
    return number < 0 ? -errno : number;
}

int answer_add_descriptor(int listener, uint64_t id, int fd, int flags) {
    return hand_over(listener, id, fd, flags, 0);
}

bool answer_replace_descriptor(int listener, uint64_t id, int fd, int number, int flags) {
    struct seccomp_notif_addfd copy = {id, SECCOMP_ADDFD_FLAG_SETFD, (uint32_t)fd, (uint32_t)number,
                                       (uint32_t)(flags & O_CLOEXEC)};
    return ioctl(listener, SECCOMP_IOCTL_NOTIF_ADDFD, &copy) >= 0;
}

static int answer_number(int listener, uint64_t id, int fd, int number) {
    close(fd);
    if (number >= 0)
        answer_value(listener, id, number);
    return number < 0 ? -number : 0;
}

int answer_emptied(int listener, uint64_t id, int fd, int flags) {
    int number = hand_over(listener, id, fd, flags, 0);
    return answer_number(listener, id, fd, number >= 0 && ftruncate(fd, 0) < 0 ? -errno : number);
}

/* Gives the caller a copy of the descriptor, and closes it. Otherwise it gives an errno, and
 * the call is still to be answered. */
static int answer_descriptor(int listener, uint64_t id, int fd, int flags) {
    int number = hand_over(listener, id, fd, flags, SECCOMP_ADDFD_FLAG_SEND);
    close_fd(&fd);
    return number < 0 ? -number : 0;
}

int answer_on_the_spot(FileRequest *request, int fd, int flags) {
    if (!pace_hold(&request->pace))
        return answer_descriptor(request->listener, request->call.id, fd, flags);
    int number = hand_over(request->listener, request->call.id, fd, flags, 0);
    pace_release(&request->pace);
    return answer_number(request->listener, request->call.id, fd, number);
}

typedef struct {
    int listener, file, flags;
    uint64_t id;
    pid_t caller;
    int opened, error;
    Joining joining; /* in place of the open, if `file` is -1 */
} Waiting;

static void do_nothing(int number) {
    (void)number;
}

static int join(const Joining *joining) {
    return connect(joining->socket, &joining->name.any, joining->size) < 0 ? errno : 0;
}

static void answer_joined(int listener, uint64_t id, Joining *joining, int error) {
    close_fd(&joining->socket);
    close_fd(&joining->file);
    answer_result(listener, id, error);
}

static void *perform_and_wait(void *owner) {
    POOL_SCOPE;
    Waiting *waiting = owner;
    sigset_t interrupt;
    sigemptyset(&interrupt);
    sigaddset(&interrupt, SIGURG);
    sigaction(SIGURG, &(struct sigaction){.sa_handler = do_nothing}, NULL);
    pthread_sigmask(SIG_UNBLOCK, &interrupt, NULL);
    if (waiting->file >= 0)
        waiting->opened = open(fd_path(waiting->file), waiting->flags | O_NOCTTY | O_CLOEXEC);
    waiting->error = waiting->file >= 0 ? errno : join(&waiting->joining);
    return NULL;
}

/* A signal for the whole process goes to its first thread, unless that blocks it. */
static bool has_signal(pid_t thread) {
    POOL_SCOPE;
    const char *status = process_status_text(thread);
    bool is_first = process_field(status, "Tgid", 10) == (uint64_t)thread;
    uint64_t pending =
        process_field(status, "SigPnd", 16) | (is_first ? process_field(status, "ShdPnd", 16) : 0);
    return pending & ~process_field(status, "SigBlk", 16);
}

static int start_thread(pthread_t *thread, void *(*run)(void *), Waiting *waiting) {
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, STACK_SIZE);
    int error = pthread_create(thread, &small, run, waiting);
    pthread_attr_destroy(&small);
    return error ? ENFILE : 0;
}

static bool join_soon(pthread_t thread) {
    struct timespec due;
    clock_gettime(CLOCK_REALTIME, &due);
    int64_t moment = nanoseconds(due) + (int64_t)LOOK_MS * 1000000;
    due = (struct timespec){moment / 1000000000, moment % 1000000000};
    return pthread_timedjoin_np(thread, NULL, &due) == 0;
}

static void *watch_caller(void *owner) {
    AUTO_FREE Waiting *waiting = owner;
    pthread_t opener;
    int error = start_thread(&opener, perform_and_wait, waiting), signalled = 0;
    while (!error && !join_soon(opener)) {
        signalled = signalled > 1 ? signalled : has_signal(waiting->caller) ? signalled + 1 : 0;
        if (signalled > 1 ||
            ioctl(waiting->listener, SECCOMP_IOCTL_NOTIF_ID_VALID, &waiting->id) < 0)
            pthread_kill(opener, SIGURG);
    }
    errno = error                                      ? error
            : waiting->error == EINTR && signalled > 1 ? RESTART_AFTER_SIGNAL
                                                       : waiting->error;
    if (waiting->file < 0)
        answer_joined(waiting->listener, waiting->id, &waiting->joining, errno);
    else if ((error = answer_descriptor(waiting->listener, waiting->id, waiting->opened,
                                        waiting->flags)))
        answer_result(waiting->listener, waiting->id, error);
    close_fd(&waiting->file);
    return NULL;
}

static int start_waiting(Waiting begun) {
    Waiting *waiting = allocate(sizeof *waiting);
    *waiting = begun;
    pthread_t watcher;
    int error = start_thread(&watcher, watch_caller, waiting);
    if (error)
        free(waiting);
    else
        pthread_detach(watcher);
    return error;
}

int answer_when_open(const FileRequest *request, int file, int flags) {
    int error = start_waiting(
        (Waiting){request->listener, file, flags, request->call.id, (pid_t)request->call.pid, -1});
    return error ? (close(file), error) : ANSWERED;
}

/* At the box's limit of processes there is no thread to be had, and it seldom waits. */
void answer_when_connected(int listener, const struct seccomp_notif *call, Joining joining) {
    bool may_wait = !(fcntl(joining.socket, F_GETFL) & O_NONBLOCK);
    if (!may_wait ||
        start_waiting((Waiting){listener, -1, 0, call->id, (pid_t)call->pid, .joining = joining}))
        answer_joined(listener, call->id, &joining, join(&joining));
}
