#include "run/run.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>

#include "base/loop.h"
#include "base/message.h"
#include "base/process.h"
#include "box/init_protocol.h"
#include "run/clients.h"
#include "run/console.h"
#include "run/limits.h"
#include "run/network.h"
#include "run/open_url.h"
#include "run/registries.h"
#include "run/secrets.h"
#include "run/ssh.h"
#include "run/summary.h"
#include "run/traps.h"
#include "run/workspace.h"
#include "workspace/retention.h"
#include "workspace/review.h"
#include "workspace/sweep.h"
#include "workspace/upkeep.h"

static const int passed_on[] = {SIGINT, SIGTERM, SIGQUIT, SIGUSR1, SIGUSR2, SIGHUP, SIGTSTP};
enum { HANG_UP_GRACE_MS = 2000 };

static struct {
    Watch init, signals;
    Timer hang_up;
    char *failure; /* why the command never started */
    int exec_error;
} supervisor;

static void tell_init(const Run *run, InitMessage type, int number) {
    ignore(message_send(run->box.channel, (uint8_t)type, TEXTS(number_field((uint64_t)number))));
}

/* The whole box stops with hako, since nobody would be watching it. */
static void suspend(const Run *run) {
    tell_init(run, INIT_SIGNAL_ALL, SIGSTOP);
    console_suspend();
    tell_init(run, INIT_SIGNAL_ALL, SIGCONT);
}

static void on_init(void *owner) {
    Run *run = owner;
    AUTO_MESSAGE Message message = {0};
    if (!message_receive(run->box.channel, &message)) {
        summary_note("the box's first process was killed, and the box with it");
        run->status = 128 + SIGKILL;
        loop_stop();
    } else if (message.type == INIT_EXITED) {
        run->status = (int)message_number(&message, 0);
        loop_stop();
    } else if (message.type == INIT_FAILED) {
        supervisor.failure = duplicate(message_text(&message, 0));
        loop_stop();
    } else if (message.type == INIT_NOT_RUN) {
        supervisor.exec_error = (int)message_number(&message, 0);
    } else if (message.type == INIT_WANTS_KEYS) {
        if (!console_take_keys())
            suspend(run); /* in the background, as the command itself would be */
        tell_init(run, INIT_SIGNAL, SIGCONT);
    } else if (message.type == INIT_STOPPED && console_has_terminal()) {
        suspend(run);
    }
}

static void on_hang_up_ignored(void *owner) {
    Run *run = owner;
    run->status = 128 + SIGHUP;
    loop_stop();
}

static void hang_up(void *owner) {
    tell_init(owner, INIT_SIGNAL_ALL, SIGHUP);
    if (!timer_active(&supervisor.hang_up))
        timer_start(&supervisor.hang_up, HANG_UP_GRACE_MS, on_hang_up_ignored, owner);
}

static void on_signal(void *owner) {
    struct signalfd_siginfo seen;
    if (read(supervisor.signals.fd, &seen, sizeof seen) != sizeof seen)
        return;
    int number = (int)seen.ssi_signo;
    if (number == SIGWINCH || number == SIGCONT)
        console_refresh();
    else if (number == SIGHUP && console_has_terminal())
        hang_up(owner);
    else if (number == SIGTSTP && !console_has_terminal())
        suspend(owner);
    else
        tell_init(owner, INIT_SIGNAL, number);
}

static bool catch_signals(Run *run, uint64_t ignored) {
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < COUNT(passed_on); i++)
        if (!(ignored >> passed_on[i] & 1)) /* as under nohup */
            sigaddset(&set, passed_on[i]);
    sigaddset(&set, SIGWINCH);
    sigaddset(&set, SIGCONT);
    sigprocmask(SIG_BLOCK, &set, NULL);
    int fd = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
    return (fd >= 0 || fail_errno("cannot watch for signals")) &&
           watch_start(&supervisor.signals, fd, EPOLLIN, on_signal, run);
}

static bool start_command(Run *run, uint64_t ignored) {
    const Request *request = run->request;
    ConsoleFds inside;
    TRY(console_open(run->box.root.root, policy_number(&request->policy, BOX_TERMINAL_PASSTHROUGH),
                     &inside));
    Texts fields = TEXTS(run->plan.folder, number_field(inside.foreground),
                         number_field(limits_last_moment(run)), number_field(ignored),
                         number_field(request->command.count));
    Texts environment = plan_environment(&run->plan);
    EACH (word, request->command)
        PUSH(&fields, *word);
    EACH (variable, environment)
        PUSH(&fields, *variable);
    bool sent = message_send_fds(run->box.channel, INIT_START, fields, inside.fds, inside.count);
    console_handed_over(&inside);
    return sent;
}

static bool seed_home(Run *run) {
    const Request *request = run->request;
    TRY((run->home = open_beneath(run->box.root.root, request->place.home + 1, O_PATH | O_DIRECTORY,
                                  0)) >= 0);
    if (request->profile && !request->logging_in) {
        state_seed(&run->plan, run->home, secrets_brokered());
        state_seed_history(&run->plan, run->home, secrets_brokered());
    }
    return true;
}

static bool supervise(Run *run, uint64_t ignored) {
    TRY(box_await(&run->box) && seed_home(run) && catch_signals(run, ignored));
    upkeep_start(&run->covers, &run->plan, &run->box, summary_note);
    TRY(limits_start(run) && network_start(run) && traps_start(run) &&
        ssh_start(&run->plan, &run->box));
    TRY(open_url_start(&run->box));
    TRY(watch_start(&supervisor.init, run->box.channel, EPOLLIN, on_init, run));
    TRY(start_command(run, ignored) && loop_run());
    if (supervisor.failure)
        error_adopt(supervisor.failure);
    return !supervisor.failure;
}

static void explain_exec_error(const Run *run) {
    const char *name = run->request->command.at[0];
    int error = supervisor.exec_error;
    bool missing = error == ENOENT && !(strchr(name, '/') && file_exists(name));
    notice("%s: %s", name,
           missing           ? "command not found"
           : error == ENOENT ? "its interpreter is not in the box"
                             : strerror(error));
    EACH (note, run->plan.notes)
        if (error == ENOENT && text_after(*note, "left out"))
            notice_more("%s", *note);
}

bool run_plan(const Request *request, Run *run) {
    Plan *plan = &run->plan;
    TRY(request = registries_expand(request));
    run->request = request;
    TRY(plan_begin(request, plan) && network_check_host(plan) && covers_plan(plan, &run->covers));
    state_plan(plan);
    state_describe_box(plan);
    TRY(secrets_plan(plan) && ssh_plan(plan));
    clients_plan(plan);
    open_url_plan(plan);
    registries_plan(plan);
    TRY(!policy_is(&request->policy, FILES_MODE, "review") || review_plan(plan));
    plan_finish(plan);
    return true;
}

/* True if the command was started. */
static bool build_and_supervise(Run *run, uint64_t ignored) {
    bool started = network_prepare(run) && workspace_begin(run) &&
                   box_launch(&run->plan, &run->box) && supervise(run, ignored);
    const char *failure = text_copy(error_text());
    box_end(&run->box);
    console_close();
    network_stop();
    secrets_finish();
    limits_stop(run);
    workspace_end(run, started);
    error_adopt(failure);
    return started;
}

bool run_command(const Request *request, int *status) {
    static Run run;
    uint64_t ignored = signals_ignored();
    signal(SIGPIPE, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
    sweep_after_killed_runs(&request->place);
    TRY(run_plan(request, &run));
    EACH (line, request->notices)
        notice("%s", *line);
    EACH (warning, run.plan.warnings)
        notice("warning: %s", *warning);
    if (!runs_begin(request, &run.record, &run.record_fd))
        return fail_mend("hako keeps its state in %s; set XDG_STATE_HOME to move it",
                         request->place.state);

    bool started = build_and_supervise(&run, ignored);
    bool blocked = policy_number(&request->policy, RUN_FAIL_ON_BLOCK) && summary_has_blocked();
    *status = !started ? STATUS_FAILED : run.status == 0 && blocked ? STATUS_BLOCKED : run.status;
    const char *failure = text_copy(error_text());
    ignore(runs_append(run.record_fd, "exit", json_pack("{si}", "status", *status)));
    if (!started)
        return error_adopt(failure), false;
    if (supervisor.exec_error)
        explain_exec_error(&run);
    if (!policy_number(&request->policy, RUN_QUIET))
        summary_print(request);
    retention_now_and_then(&request->place);
    return !request->logging_in || secrets_store_login(run.home);
}
