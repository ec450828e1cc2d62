/* hako-init, the box's pid 1. It builds the box, starts the command, reaps, passes signals on, and
 * makes sockets for the gateway. It is inside the wall like everything else, and holds no secret.
 */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/message.h"
#include "base/path.h"
#include "base/process.h"
#include "box/init_protocol.h"
#include "init/build.h"
#include "init/open_url.h"
#include "init/probe.h"

typedef struct {
    int channel;
    pid_t command;
    int terminal; /* or -1 */
    bool foreground;
    int64_t deadline; /* or 0 */
    bool guest;       /* it is hako exec's, in a child of init */
} Session;

static void tell(const Session *session, InitMessage type, int number) {
    ignore(message_send(session->channel, (uint8_t)type, TEXTS(number_field((uint64_t)number))));
}

static _Noreturn void give_up(const Session *session) {
    ignore(message_send(session->channel, INIT_FAILED, TEXTS(error_text())));
    _exit(125);
}

/* Each exec is trapped, so the folders of PATH that lack the name are passed over first. */
static void search_and_execute(char **words, char **environment) {
    environ = environment;
    const char *search = strchr(words[0], '/') ? NULL : getenv("PATH");
    for (const char *end; search && (end = strchr(search, ':')); search = end + 1) {
        const char *folder = bytes_text(bytes_at(search, (size_t)(end - search)));
        if (access(path_join(folder, words[0]), F_OK) == 0 || errno != ENOENT)
            break;
    }
    if (search)
        environ = (char **)TEXTS(text_format("PATH=%s", search)).at;
    execvpe(words[0], words, environment);
}

static _Noreturn void become_command(const Session *session, const Message *start) {
    size_t count = message_number(start, START_WORD_COUNT);
    Texts words = message_rest(start, START_WORDS),
          environment = message_rest(start, START_WORDS + count);
    const char *folder = message_text(start, START_FOLDER);
    int channel = fcntl(session->channel, F_DUPFD_CLOEXEC, 3);
    if (!count || count > words.count || setpgid(0, 0) < 0 ||
        (session->foreground && tcsetpgrp(session->terminal, getpid()) < 0) || chdir(folder) < 0 ||
        !keep_only_fds(start->fds, 3)) {
        error_set_errno("cannot start the command in %s", folder);
        give_up(session);
    }
    words.at[count] = NULL;
    signals_reset(message_number(start, START_IGNORED));
    search_and_execute((char **)words.at, (char **)environment.at);
    int error = errno;
    tell(&(Session){.channel = channel}, INIT_NOT_RUN, error);
    _exit(error == ENOENT || error == ENOTDIR ? 127 : 126);
}

static bool start_command(Session *session, Message *start) {
    uint64_t lasts = message_number(start, START_DEADLINE);
    session->deadline = lasts ? now_ms() + (int64_t)lasts : 0;
    session->terminal = message_take_fd(start, 3);
    session->foreground = session->terminal >= 0 && message_number(start, START_FOREGROUND);
    if (session->terminal >= 0 && ioctl(session->terminal, TIOCSCTTY, 0) < 0)
        return fail_errno("cannot take the terminal");
    session->command = fork();
    if (session->command == 0)
        become_command(session, start);
    if (session->command < 0)
        return fail_errno("cannot start the command");
    setpgid(session->command, session->command); /* before any signal for the group can come */
    return true;
}

static void signal_command(const Session *session, int number) {
    if (session->command > 0 && kill(-session->command, number) < 0)
        kill(session->command, number);
}

/* The child goes on in the same loop, as the leader of a session of its own. */
static void fork_guest(Session *session, int channel) {
    pid_t child = fork();
    if (child < 0) {
        error_set_errno("cannot start the command");
        ignore(message_send(channel, INIT_FAILED, TEXTS(error_text())));
    }
    if (child != 0)
        return;
    sigset_t all; /* unlike pid 1, it would die of a signal that is meant for the commands */
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    close_fd(&session->terminal);
    close(INIT_SOCKET_CHANNEL);
    if (setsid() < 0 || dup2(channel, INIT_CHANNEL) < 0)
        _exit(125);
    *session = (Session){.channel = INIT_CHANNEL, .terminal = -1, .guest = true};
}

static void serve_supervisor(Session *session) {
    AUTO_MESSAGE Message message = {0};
    if (!message_receive(session->channel, &message)) {
        signal_command(session, SIGKILL);
        _exit(125);
    }
    int number = (int)message_number(&message, 0);
    if (message.type == INIT_START && !session->command && !start_command(session, &message))
        give_up(session);
    else if (message.type == INIT_SESSION && !session->guest && message.fd_count)
        fork_guest(session, message.fds[0]);
    else if (message.type == INIT_SIGNAL || (message.type == INIT_SIGNAL_ALL && session->guest))
        signal_command(session, number);
    else if (message.type == INIT_SIGNAL_ALL)
        kill(-1, number);
}

static bool serve_gateway(void) {
    AUTO_MESSAGE Message message = {0};
    TRY(message_receive(INIT_SOCKET_CHANNEL, &message));
    int family = message_number(&message, 0) == AF_INET6 ? AF_INET6 : AF_INET;
    AUTO_CLOSE int fd = socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    return message_send_fds(INIT_SOCKET_CHANNEL, INIT_SOCKET, NO_FIELDS, &fd, fd >= 0);
}

static void command_stopped(Session *session, int number) {
    if (session->terminal >= 0 && !session->foreground &&
        (number == SIGTTIN || number == SIGTTOU)) {
        session->foreground = tcsetpgrp(session->terminal, session->command) == 0;
        tell(session, INIT_WANTS_KEYS, 0); /* the supervisor lets it go on once it has the keys */
    } else {
        tell(session, INIT_STOPPED, number);
    }
}

static _Noreturn void finish(const Session *session, int status) {
    if (!session->guest)
        kill(-1, SIGKILL);
    while (!session->guest && (waitpid(-1, NULL, __WALL) > 0 || errno == EINTR))
        continue;
    tell(session, INIT_EXITED, status);
    _exit(status);
}

static void reap(Session *session, int signals) {
    struct signalfd_siginfo seen;
    ignore(read(signals, &seen, sizeof seen));
    int status;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG | WUNTRACED | __WALL)) > 0;)
        if (pid == session->command && WIFSTOPPED(status))
            command_stopped(session, WSTOPSIG(status));
        else if (pid == session->command)
            finish(session, process_status(status));
}

int main(int count, char **words) {
    Session session = {.channel = INIT_CHANNEL, .terminal = -1};
    if (count && text_among(path_name(words[0]), OPEN_URL_NAMES))
        return open_url_ask(texts_of((const char *const *)words)) ? 0 : (error_print(), 1);
    if (texts_have(texts_of((const char *const *)words), PROBE_FLAG))
        return probe_all(texts_of((const char *const *)words)), 0;
    if (getpid() != 1) {
        notice("hako-init is started by hako, as the first process of a box");
        return 125;
    }
    build_box();
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGCHLD);
    sigaddset(&blocked, SIGTTOU);
    signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_SETMASK, &blocked, NULL);
    int signals = signalfd(-1, &blocked, SFD_CLOEXEC | SFD_NONBLOCK);
    if (signals < 0) {
        error_set_errno("cannot start init");
        give_up(&session);
    }
    struct pollfd waits[] = {
        {INIT_CHANNEL, POLLIN, 0}, {INIT_SOCKET_CHANNEL, POLLIN, 0}, {signals, POLLIN, 0}};
    for (;;) {
        POOL_SCOPE;
        int64_t left = session.deadline - now_ms();
        if (session.deadline && left <= 0)
            finish(&session, 124);
        if (poll(waits, COUNT(waits),
                 !session.deadline ? -1
                 : left > 3600000  ? 3600000
                                   : (int)left) <= 0)
            continue;
        if (waits[0].revents)
            serve_supervisor(&session);
        if (session.guest || (waits[1].revents && !serve_gateway()))
            waits[1].fd = -1;
        if (waits[2].revents)
            reap(&session, signals);
    }
}
