#include "extras/system/tools.h"

#include <string.h>

#include "base/message.h"
#include "box/offline.h"
#include "extras/system/manifest.h"
#include "plan/outside.h"
#include "plan/writable.h"

enum { COMPLAINT_MAX = 1000 };

static const Plan *plan_of(const Place *place) {
    Request *request = NEW(Request);
    Plan *plan = NEW(Plan);
    request->place = *place;
    plan->request = request;
    return plan;
}

bool tools_check(const Place *place) {
    Texts names = TEXTS("skopeo", "umoci"), missing = {0};
    EACH (name, names) {
        if (writable_safe_program(plan_of(place), *name))
            continue;
        TRY(strstr(error_text(), "is not on PATH"));
        PUSH(&missing, *name);
    }
    if (!missing.count)
        return true;
    error_set("images need %s, which %s not on PATH", text_join(missing, " and "),
              missing.count > 1 ? "are" : "is");
    return fail_mend("on Debian or Ubuntu: sudo apt install %s", text_join(missing, " "));
}

/* The cause is on the last line, which skopeo writes as: time="..." level=fatal msg="CAUSE" */
static const char *complaint_in(int errors) {
    char tail[COMPLAINT_MAX + 1] = "";
    off_t size = lseek(errors, 0, SEEK_END);
    ignore(pread(errors, tail, COMPLAINT_MAX, size > COMPLAINT_MAX ? size - COMPLAINT_MAX : 0));
    Texts lines = text_split(tail, '\n');
    const char *line = lines.count ? lines.at[lines.count - 1] : "",
               *quoted = strstr(line, " msg=\"");
    if (!quoted)
        return line + strspn(line, " ");
    Texts parts = text_split(quoted + strlen(" msg=\""), '\\');
    char *cause = text_join(parts, "");
    cause[strlen(cause) - text_ends_with(cause, "\"")] = '\0';
    return cause;
}

static int run_boxed(const Tools *tools, Program *program) {
    Plan plan = {.mounts = offline_mounts(tools->place, program->program)};
    const char *why = program->words.at[0];
    PUSH(&plan.mounts, (Mount){MOUNT_SHARE, TOOL_WORK, tools->work, .writable = true, .why = why});
    if (tools->source)
        PUSH(&plan.mounts, (Mount){MOUNT_SHARE, TOOL_SOURCE, tools->source, .why = why});
    plan_finish(&plan);
    program->environment = TEXTS("HOME=/tmp", "TMPDIR=" TOOL_WORK);
    program->folder = "/";
    return offline_run(plan.mounts, program, 0);
}

/* With the user's variables, which name their logins and their proxy. */
static int run_outside(const Tools *tools, Program *program) {
    program->environment = outside_environment(plan_of(tools->place), (Texts){0});
    program->folder = "/";
    program->own_session = false; /* a helper for logins may ask on the terminal */
    pid_t pid = process_start(program);
    return pid < 0 ? -1 : process_wait(pid);
}

static bool run(const Tools *tools, Texts words, int runner(const Tools *, Program *),
                Bytes *output) {
    const char *name = words.at[0], *path = writable_safe_program(plan_of(tools->place), name);
    /* On the disk, whose space is watched. */
    AUTO_CLOSE int out = open(path_join(path_parent(tools->work), "output"),
                              O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600),
                   errors = open(path_join(path_parent(tools->work), "errors"),
                                 O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    TRY(path && ((out >= 0 && errors >= 0) || fail_errno("cannot write in %s", tools->work)));
    int status = runner(tools, &(Program){path, words, .fds = (int[]){-1, out, errors},
                                          .fd_count = 3, .own_session = true});
    if (status == OFFLINE_NO_NAMESPACES)
        return fail_mend("images need user namespaces: see hako doctor");
    if (status)
        return status > 0 && fail("%s failed (status %d): %s", name, status, complaint_in(errors));
    return !output || file_read(AT_FDCWD, fd_path(out), MANIFEST_MAX, output) ||
           fail_context("cannot read what %s printed", name);
}

bool tools_run_boxed(const Tools *tools, Texts words, Bytes *output) {
    return run(tools, words, run_boxed, output);
}

bool tools_run_outside(const Tools *tools, Texts words, Bytes *output) {
    return run(tools, words, run_outside, output);
}
