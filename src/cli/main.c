/* hako: chooses the subcommand. */
#include <stdio.h>

#include "cli/cli.h"
#include "run/run.h"

const Command commands[] = {
    {"run", cli_run, "[OPTION...] [--dry-run] [--] [COMMAND [ARG...]]",
     "run a command in a box; your shell if none is given"},
    {"explain", cli_explain, "[OPTION...] [--path P | --url U] [--json] [-- COMMAND]",
     "show the box that a run would get, or whether a path or URL would be allowed"},
    {"doctor", cli_doctor, "[--json | --apparmor-profile | --install-apparmor]",
     "show what this machine offers, and what keeps a box from being built"},
    {"init", cli_init, "[--yes]", "propose a policy for this workspace, from what it holds"},
    {"trust", cli_trust, "[--yes | --revoke | --json]",
     "accept the workspace's .hako.toml as it is now"},
    {"undo", cli_undo, "[RUN] [--yes | --dry-run] [--json]",
     "take back what a run with a checkpoint changed in the workspace"},
    {"gc", cli_gc, "[--all [--yes]] [--json]", "remove old checkpoints and run records"},
    {"diff", cli_diff, "[RUN] [--stat | --name-only | --json] [-- PATH...]",
     "show the changes that are held, or that a run with a checkpoint made"},
    {"apply", cli_apply, "[RUN] [--yes] [--json] [-- PATH...]",
     "bring held changes into the workspace"},
    {"discard", cli_discard, "[RUN] [--yes] [-- PATH...]", "drop held changes"},
    {"help", cli_help, "[SUBCOMMAND]", "show this help"},
    {"version", cli_version, "", "show hako's version"},
    {"import", cli_import, "FILE",
     "print the settings of sandbox-runtime, Claude Code, Codex or ai-jail as a policy"},
    {"check", cli_check, "[OPTION... | --with 'WRAPPER...' | --here] [--json]",
     "show which holes are open in a box, in another sandbox, or in this place"},
    {"login", cli_login, "[OPTION...] AGENT",
     "log an agent in for the first time, in a box with no workspace"},
    {"ps", cli_ps, "[--all] [--json]", "list the live runs, and the questions that wait"},
    {"exec", cli_exec, "[RUN] -- [COMMAND [ARG...]]", "run one more command in a live run's box"},
    {"stop", cli_stop, "[RUN]", "end a run: politely, then for certain"},
    {"log", cli_log, "[RUN] [--follow] [--blocked] [--json] | [RUN] --suggest",
     "show what a run did, or the policy that would allow what was blocked"},
    {"watch", cli_watch, "[RUN] [--until-answered]",
     "follow the live runs, and answer their questions"},
    {"allow", cli_allow, "[RUN] HOST [--save]", "allow a host in a live run"},
    {"revoke", cli_revoke, "[RUN] HOST [--save]",
     "block a host in a live run, and close its connections"},
    {"approve", cli_approve, "ID [--once | --run | --always]", "say yes to a question"},
    {"reject", cli_reject, "ID", "say no to a question"},
    {.name = "secret"},
    {"profile", cli_profile, "list | show NAME [--json]", "list the profiles, or print one"},
    {.name = "completion"},
    {0},
};

static bool dispatch(const char *const *words, int *status) {
    const char *first = words[0] ? words[0] : "";

    if (text_among(first, "--version -V"))
        return cli_version((Texts){0}, status);
    for (const Command *command = commands; command->name; command++) {
        if (!text_is(first, command->name))
            continue;
        if (!command->run)
            return fail("\"%s\" is reserved for hako itself; to run the program: hako -- %s", first,
                        first);
        return command->run(texts_of(words + 1), status) ||
               (flags_help_asked && cli_help(TEXTS(first), status));
    }
    return cli_run_short(texts_of(words), status) ||
           (flags_help_asked && cli_help((Texts){0}, status));
}

/* Otherwise the first files that hako opens would be taken for the standard streams. */
static bool fill_standard_streams(void) {
    for (int stream = 0; stream < 3; stream++)
        if (fcntl(stream, F_GETFD) < 0 && open("/dev/null", O_RDWR) != stream)
            return fail_errno("cannot open /dev/null");
    return true;
}

int main(int count, char **words) {
    int status = 0;
    if (count > 0 && fill_standard_streams() && dispatch((const char *const *)words + 1, &status) &&
        ((fflush(stdout) == 0 && !ferror(stdout)) || fail_errno("cannot write the output")))
        return status;
    fflush(stdout);
    error_print();
    return STATUS_FAILED;
}
