#include "run/programs.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "policy/commands.h"
#include "run/approvals.h"
#include "run/log.h"
#include "run/summary.h"
#include "run/traps.h"

enum { LOGGED_BYTES_MAX = 4096, ANSWERS_MAX = 256 };

/* A call that waits for an answer. */
typedef struct Waiting {
    struct Waiting *next;
    uint64_t token;
    pid_t pid;
    json_t *members;
    char *line, *reason, *script;
} Waiting;

static Waiting *waiting;
/* The last answers, because one command can make several calls. */
static struct Answer {
    pid_t pid;
    bool allowed;
    char *script;
} answers[ANSWERS_MAX];

static const char *script_line(const char *path, Texts words, size_t first) {
    return text_format("%s %s", path_name(path),
                       text_shell_words((Texts){words.at + first, words.count - first}));
}

static bool runs_env(pid_t pid) {
    char running[64];
    traps_program_name(pid, running, sizeof running);
    return text_is(running, "env");
}

static void note_answer(struct Answer answer) {
    static size_t count;
    struct Answer *slot = &answers[count++ % ANSWERS_MAX];
    free(slot->script);
    *slot = answer;
}

/* `#!/usr/bin/env node` starts a script a second time, as "node SCRIPT ...". */
static bool was_just_approved(const Launching *program) {
    Texts words = program->words;
    for (struct Answer *each = answers; each < answers + ANSWERS_MAX; each++)
        if (each->pid == program->pid && each->allowed) {
            each->pid = 0;
            return words.count > 1 && runs_env(program->pid) &&
                   text_is(each->script, script_line(words.at[1], words, 2));
        }
    return false;
}

/* Whatever the error, dash goes on to the next copy on PATH. */
static bool was_just_refused(const Launching *program, const char *script) {
    for (const struct Answer *each = answers; each < answers + ANSWERS_MAX; each++)
        if (each->pid == program->pid && !each->allowed && text_is(each->script, script))
            return true;
    return false;
}

static Texts for_the_log(Texts words) {
    Texts kept = {0};
    size_t size = 0;
    for (size_t i = 0; i < words.count && size < LOGGED_BYTES_MAX; i++) {
        const char *word = log_clean(words.at[i]);
        PUSH(&kept, text_format("%.*s", (int)(LOGGED_BYTES_MAX - size), word));
        size += strlen(word) + 3;
    }
    if (size >= LOGGED_BYTES_MAX)
        PUSH(&kept, "...");
    return kept;
}

static json_t *members_of(const Launching *program) {
    return json_pack("{so so so}", "program", json_text(log_clean(program->path)), "arguments",
                     json_texts(for_the_log(program->words)), "folder",
                     json_text(log_clean(program->folder)));
}

static void log_allowed(json_t *members) {
    json_object_set_new(members, "verdict", json_string("allowed"));
    log_event((LogEvent){"exec", members});
}

/* EPERM, because after EACCES a search of PATH would go on to the next copy. */
static void refuse(uint64_t token, json_t *members, const char *line, const char *reason) {
    traps_answer(token, EPERM);
    json_object_set_new(members, "verdict", json_string("blocked"));
    json_object_set_new(members, "rule", json_text(reason));
    summary_add((Trouble){true, text_format("the command %.200s", line), NULL, reason, NULL});
    log_event((LogEvent){"command", members});
}

static void on_answered(uint64_t token, bool allowed, const char *why) {
    Waiting **link = &waiting;
    while ((*link)->token != token)
        link = &(*link)->next;
    AUTO_FREE Waiting *call = *link;
    *link = call->next;
    if (allowed) {
        traps_answer(token, TRAP_CONTINUE);
        log_allowed(call->members);
    } else {
        refuse(token, call->members, call->line, text_format("%s, and %s", call->reason, why));
    }
    note_answer((struct Answer){call->pid, allowed, call->script});
    free(call->line);
    free(call->reason);
}

/* The command itself, and the interpreter that `env` then finds for it. */
static bool is_the_command(const Launching *program) {
    static pid_t command;
    static bool through_env;
    if (!command) {
        command = program->pid;
        through_env = !text_is(path_name(program->path), "env");
        return true;
    }
    TRY(through_env && program->pid == command);
    through_env = false;
    return runs_env(program->pid);
}

/* `file` is the program, or negative. */
static Verdict judge(const Policy *policy, const Launching *program, int file) {
    if (!commands_have_rules(policy))
        return (Verdict){ALLOWED, ""};
    const char *real = file >= 0 ? link_target(AT_FDCWD, fd_path(file)) : NULL;
    Texts words = program->words;
    Verdict verdict = commands_judge(
        policy, TEXTS(path_name(program->path), path_name(real ? real : program->path)),
        words.count ? (Texts){words.at + 1, words.count - 1} : words, is_the_command(program));
    if (was_just_approved(program) && verdict.outcome == NEEDS_APPROVAL)
        verdict.outcome = ALLOWED;
    if (!program->whole)
        return (Verdict){REFUSED_BY_RULE,
                         "its arguments could not be read, so the command rules cannot judge it"};
    return verdict;
}

static void ask(const Launching *program, const char *reason) {
    const char *script = script_line(program->path, program->words, program->words.count > 0);
    if (was_just_refused(program, script)) {
        traps_answer(program->token, EPERM);
        return;
    }
    Waiting *call = allocate(sizeof *call);
    *call = (Waiting){waiting,
                      program->token,
                      program->pid,
                      members_of(program),
                      duplicate(text_shell_words(for_the_log(program->words))),
                      duplicate(reason),
                      duplicate(script)};
    waiting = call;
    approvals_ask(
        (Asking){"command",
                 text_format("run %s\nprogram: %s\nfolder: %s",
                             approvals_exact(text_shell_words(program->words)),
                             approvals_exact(program->path), approvals_exact(program->folder)),
                 reason, NULL,
                 json_pack("{so so so}", "program", json_text(program->path), "arguments",
                           json_texts(program->words), "folder", json_text(program->folder)),
                 on_answered, program->token});
}

/* Whether this errno of the supervisor's lookup means that the exec fails too. In a nested box,
 * paths start elsewhere. */
static bool is_missing(const Run *run, const char *path, int error) {
    return (error == ENOENT || error == ENOTDIR || error == EACCES) && !run->plan.nested &&
           !path_below(path, "/proc") && !path_below(path, "/dev") &&
           !text_ends_with(path, " (deleted)");
}

void programs_judge(const Run *run, const Launching *program) {
    AUTO_CLOSE int file = open_in_root(run->box.root.root, program->path, O_PATH);
    if (file < 0 && is_missing(run, program->path, errno)) { /* a search of PATH tries many */
        traps_answer(program->token, TRAP_CONTINUE);
        return;
    }
    Verdict verdict = judge(&run->request->policy, program, file);
    if (verdict.outcome == ALLOWED) {
        traps_answer(program->token, TRAP_CONTINUE); /* before the work of logging it */
        log_allowed(members_of(program));
    } else if (verdict.outcome == NEEDS_APPROVAL) {
        ask(program, verdict.reason);
    } else {
        refuse(program->token, members_of(program), text_shell_words(for_the_log(program->words)),
               verdict.reason);
    }
}
