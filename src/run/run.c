#include "run/run.h"

#include <errno.h>
#include <signal.h>
#include <string.h>

#include "agent/briefing.h"
#include "base/notice.h"
#include "base/process.h"
#include "box/skeleton.h"
#include "box/system_use.h"
#include "calls/traps.h"
#include "control/server.h"
#include "plan/bases.h"
#include "plan/image_files.h"
#include "plan/other_system.h"
#include "policy/commands.h"
#include "policy/profiles.h"
#include "policy/remote_client.h"
#include "reader/parse.h"
#include "run/planned.h"
#include "run/setup.h"
#include "run/workspace.h"
#include "services/companions.h"
#include "services/open_url.h"
#include "services/ssh.h"
#include "stronger/guest.h"
#include "terminal/session.h"
#include "undo/retention.h"

/* A part that has not been opened is NULL. */
typedef struct {
    const Request *request;
    Plan *plan;
    Protection *protection;
    Fallback *fallback;
    Box *box;
    uint64_t ignored_signals; /* by hako's caller, and so by the command */
    pid_t front;
    Secrets *secrets;
    RunRecord record;
    int record_fd;
    Log *log;
    Summary *summary;
    Console *console;
    LiveRules *rules;
    Alerts *alerts;
    Approvals *approvals;
    Workspace *workspace;
    Setup *setup;
    Network *network;
    Control *control;
    Limits *limits;
    Publisher *publisher;
    Companions *companions;
    int home; /* the private one */
    SessionEnd end;
} Run;

/* These need no box, and cannot fail once the record is there. */
static bool open_record(Run *run) {
    const Request *request = run->request;
    Texts hidden = secrets_hidden(request, run->secrets);
    if (!runs_begin(request, hidden, &run->record, &run->record_fd))
        return fail_mend("hako keeps its state in %s; set XDG_STATE_HOME to move it",
                         request->place.state);
    run->log = log_open(run->record_fd, hidden);
    run->summary = summary_open(run->log);
    run->console = console_open(
        run->summary, policy_number(&request->policy, BOX_TERMINAL_PASSTHROUGH), (EditorWitness){0},
        (Detaching){run->front, &run->record, policy_text(&request->policy, BOX_DETACH_KEYS),
                    policy_number(&request->policy, RUN_DETACH), request->client});
    run->rules = live_rules_open(run->plan, run->log);
    run->alerts = alerts_open(run->plan, &run->record, run->console);
    run->approvals = approvals_open(run->plan, &run->record, run->log, run->rules, run->alerts);
    run->workspace =
        workspace_open(run->plan, run->protection, run->fallback, &run->record, run->summary);
    return true;
}

static void note_image(const Request *request, Log *log) {
    const char *image = policy_text(&request->policy, BOX_IMAGE),
               *digest = bases_digest(&request->place, image);
    log_note(log, text_format("the system is the image %s, at %s", image,
                              digest ? digest : "an unknown digest"));
}

static bool build_box(Run *run) {
    TRY(run->network =
            network_open(run->plan, run->rules, run->secrets, run->approvals, run->summary));
    TRY(setup_open(run->plan, &run->setup) && system_take(run->plan) &&
        workspace_prepare(run->workspace) && guest_prepare(run->plan) &&
        box_launch(run->plan, run->box));
    /* While it is being built. */
    parse_finish(); /* a later question starts another reader */
    log_policy(run->log, &run->request->policy);
    if (run->plan->system.is_image)
        note_image(run->request, run->log);
    TRY(run->control = control_open(run->plan, run->record.id, run->box, run->rules, run->approvals,
                                    run->console, run->summary));
    TRY(run->limits = limits_open(run->plan, run->box, &run->protection->making, run->summary));
    TRY(box_await(run->box));
    if (run->request->client)
        run->request->client->built();
    return true;
}

static bool check_listener(const Plan *plan, const Listener *listener, Log *log) {
    if (!wall_can(plan->wall, WALL_SEES_CALLS))
        log_note(log, "this log is reduced: " GUEST_UNSEEN);
    if (listener->fd >= 0)
        return true;
    log_note(log, "this log is reduced: an outer sandbox holds the one seccomp listener, so "
                  "programs go unrecorded");
    return !commands_have_rules(&plan->request->policy) ||
           fail("command rules cannot be enforced here: an outer sandbox holds the one seccomp "
                "listener; set them there");
}

static bool seed_home(const Plan *plan, const BoxRoot *root, const Secrets *secrets, int *home) {
    const Request *request = plan->request;
    TRY((*home = mounts_open(root, request->place.home, O_PATH | O_DIRECTORY, 0)) >= 0 ||
        fail_errno("cannot open the private home"));
    if (request->profile && !request->logging_in) {
        state_seed(plan, *home, secrets_brokered(secrets));
        state_seed_history(plan, *home, secrets_brokered(secrets));
    }
    return true;
}

static bool serve_box(Run *run, Listener *listener) {
    const Plan *plan = run->plan;
    const Box *box = run->box;
    int root = box->root.root;
    briefing_start(plan, &box->root, run->summary);
    TRY(workspace_watch(run->workspace, box) && limits_start(run->limits) &&
        network_start(run->network, box, listener));
    TRY(run->publisher = publish_open(plan, box, run->network, run->summary));
    traps_start((Judges){listener,
                         {plan, run->protection, &box->root, listener, run->summary, run->fallback},
                         box->pid,
                         programs_open(plan, root, listener, run->approvals, run->summary),
                         run->network,
                         run->limits});
    TRY(run->companions = companions_open(plan, box, &run->record, run->console, run->summary));
    return ssh_start(plan, box) &&
           open_url_start(plan, box, run->console, run->publisher, run->summary);
}

static bool supervise(Run *run) {
    const Plan *plan = run->plan;
    const RemoteClient *client = run->request->client;
    Box *box = run->box;
    Listener *listener =
        listener_open(box->listener, box->calls, box->is_bare, box->broker_finishes);
    TRY(check_listener(plan, listener, run->log) &&
        seed_home(plan, &box->root, run->secrets, &run->home));
    int signals = session_catch_signals(run->ignored_signals);
    uint64_t deadline = limits_last_moment(run->limits);
    TRY(signals >= 0 && serve_box(run, listener) && guest_start(plan, deadline, box));
    Texts ahead = setup_words(run->setup, &box->root);
    companions_add_words(plan, &ahead);
    TRY(session_run(&(Session){box->commands, box->root.root, other_system_command(plan, ahead),
                               plan_environment(plan), plan->folder, deadline, run->ignored_signals,
                               run->console, signals, run->front, client ? client->started : NULL},
                    &run->end));
    if (run->end.lost)
        summary_note(run->summary,
                     run->end.cause ? run->end.cause
                     : plan->wall->view
                         ? "the guest was lost: hako-wall, or the box around it, has ended"
                         : "the box's first process was killed, and the box with it");
    return true;
}

/* Gives the exit status. The box ends first, so that nothing outlives what watches it. */
static int close_parts(Run *run, const char *failure, Texts *held) {
    control_close(run->control);
    box_end(run->box);
    companions_close(run->companions);
    approvals_close(run->approvals);
    console_close(run->console);
    publish_close(run->publisher);
    network_close(run->network);
    if (run->secrets)
        secrets_close(run->secrets);
    bool limited = limits_stop(run->limits);
    system_release(run->plan);
    *held = workspace_close(run->workspace);
    setup_close(run->setup);
    if (failure)
        log_note(run->log, failure);
    log_close(run->log);
    bool blocked = policy_number(&run->request->policy, RUN_FAIL_ON_BLOCK) &&
                   summary_has_blocked(run->summary);
    int status = failure                       ? STATUS_FAILED
                 : limited                     ? STATUS_LIMIT
                 : !run->end.status && blocked ? STATUS_BLOCKED
                                               : run->end.status;
    ignore(runs_append(run->record_fd, "exit", json_pack("{si}", "status", status)));
    return status;
}

static void explain_exec_error(const Plan *plan, int error) {
    const char *name = plan->request->command.at[0];
    if (error == ENOENT && plan->system.is_image && !plan->program &&
        (!strchr(name, '/') || image_owns(plan, name))) {
        notice("%s: command not found in the image", name);
        notice_more("this box has the image's programs, not the host's; with --private-system, you "
                    "can install more");
    } else {
        session_explain(name, error);
    }
    Requests parts = profiles_parts(plan->request);
    EACH (part, parts)
        if (error == ENOENT && profiles_is_the_agent(*part) && profiles_not_installed(*part))
            notice_more("%s", profiles_not_installed(*part));
    EACH (note, plan->notes)
        if (error == ENOENT && text_after(*note, "left out"))
            notice_more("%s", *note);
}

/* NULL after a success. The steps that follow may record other errors. */
static const char *failure_of(bool succeeded) {
    return succeeded ? NULL : text_copy(error_text());
}

static bool carry_out(Planned *planned, Box *box, uint64_t ignored_signals, pid_t front,
                      int *status, Texts *held) {
    const Request *request = planned->plan.request;
    Run run = {request,         &planned->plan, &planned->protection, planned->fallback, box,
               ignored_signals, front};
    EACH (line, request->notices)
        notice("%s", *line);
    EACH (warning, run.plan->warnings)
        notice("warning: %s", *warning);
    /* The secrets are fetched first, so that the record's first line can leave them out too. */
    const char *failure = failure_of((run.secrets = secrets_open(run.plan)) != NULL);
    registries_fill(planned->registries, run.plan);
    TRY(open_record(&run));
    if (!failure)
        failure = failure_of(build_box(&run) && supervise(&run));
    *status = close_parts(&run, failure, held);
    if (failure) {
        alerts_ended(run.alerts, *status);
        return error_adopt(failure), false;
    }
    if (run.end.exec_error)
        explain_exec_error(run.plan, run.end.exec_error);
    if (!policy_number(&request->policy, RUN_QUIET))
        summary_print(run.summary, request);
    retention_now_and_then(&request->place, run.record.id);
    close_fd(&run.record_fd); /* hako wait and hako attach go on from here */
    alerts_ended(run.alerts, *status);
    return !request->logging_in || secrets_store_login(run.secrets, run.home);
}

bool run_command(const Request *asked, pid_t front, int *status, Texts *held) {
    uint64_t ignored_signals = signals_ignored();
    Box box;
    signal(SIGCHLD, SIG_DFL);
    signal(SIGPIPE, SIG_IGN);
    TRY(box_open(!wall_can(wall_of(&asked->policy), WALL_HAS_NAMESPACES), asked->place.state,
                 &box)); /* init gets ready during the planning */
    fallback_clear_up(&asked->place);
    Planned *planned = run_plan(asked);
    bool started = planned && carry_out(planned, &box, ignored_signals, front, status, held);
    box_end(&box);
    skeleton_remove(&box.root);
    return started;
}
