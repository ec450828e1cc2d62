/* The subcommands. Help, completion and the man page are made from this table; completion reads
 * each usage line, in which capitals stand for a value and other words for themselves. */
#include "cli/cli.h"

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
    {"completion", cli_completion, "bash | zsh | fish", "print the completion script for a shell"},
    {0},
};

const Command *command_named(const char *name) {
    for (const Command *command = commands; command->name; command++)
        if (command->run && text_is(command->name, name))
            return command;
    return NULL;
}
