#include "run/alerts.h"

#include <stdlib.h>

#include "base/job.h"
#include "box/helpers.h"
#include "box/outside.h"
#include "run/terminal.h"

enum { NOTIFY_MS = 5000, POPUP_MS = 3600000 };

typedef struct {
    Job job;
    const Plan *plan;
    OutsideCommand command;
} Alert;

static bool show(void *owner, Texts *result) {
    const Alert *alert = owner;
    (void)result;
    return outside_run(alert->plan, &alert->command, &(Bytes){0}, &(int){0});
}

static void on_shown(void *owner, const Message *result) {
    (void)owner, (void)result; /* the bell has rung, whatever became of these */
}

/* One of each at a time, however many questions come. */
static void start(Alert *alert, const Plan *plan, Texts words, int limit_ms) {
    if (job_running(&alert->job))
        return;
    alert->plan = plan;
    alert->command = (OutsideCommand){words, .limit_ms = limit_ms, .output_max = 65536};
    job_start(&alert->job, show, on_shown, alert);
}

void alerts_raise(const Run *run, const char *id, const char *kind) {
    static Alert desktop, popup;
    const char *text =
        text_format("a %s waits for your answer: hako watch, or hako approve %s", kind, id);
    if (terminal_is_open())
        terminal_ring();
    else
        notice("%s", text);
    start(&desktop, &run->plan, TEXTS("notify-send", "hako", text), NOTIFY_MS);
    const char *watch = text_shell_words(TEXTS(
        "/usr/bin/env", text_format("XDG_STATE_HOME=%s", path_parent(run->request->place.state)),
        own_program(), "watch", "--until-answered", run->record.id));
    /* tmux starts this hako anew, outside the box. */
    if (getenv("TMUX") && outside_check(&run->plan, TEXTS(own_program())))
        start(&popup, &run->plan,
              TEXTS("tmux", "display-popup", "-E", "-d", "/", "-w", "90%", "-h", "70%", watch),
              POPUP_MS);
}
