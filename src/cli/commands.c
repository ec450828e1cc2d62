/* The subcommands. Help, completion and the man page are made from this table; completion reads
 * each usage line, in which capitals stand for a value and other words for themselves. */
#include "cli/cli.h"

const Command commands[] = {
    {"run", "[OPTION...] [--dry-run] [--] [COMMAND [ARG...]]",
     "run a command in a box; your shell if none is given"},
    {"explain", "[OPTION...] [--path P | --url U] [--json] [-- COMMAND]",
     "show the box that a run would get, or whether a path or URL would be allowed"},
    {"doctor", "[--json | --apparmor-profile | --install-apparmor]",
     "show what this machine offers, and what keeps a box from being built"},
    {"init", "[--yes]", "propose a policy for this workspace, from what it holds"},
    {"trust", "[--yes | --revoke | --json]", "accept the workspace's .hako.toml as it is now"},
    {"undo", "[RUN | --to RUN] [--yes | --dry-run] [--json] [-- PATH...]",
     "take back what a run with a checkpoint changed in the workspace"},
    {"gc", "[--all [--yes] | --image REF] [--json]",
     "remove old checkpoints, run records, images and empty drafts, and list the images"},
    {"diff", "[DRAFT | RUN | --since RUN] [--stat | --name-only | --json] [-- PATH...]",
     "show the changes that are held, or that a run with a checkpoint made"},
    {"apply",
     "[DRAFT | RUN] [--branch B] [--yes] [--json] [-- PATH...] | --sessions [NAME...] [--yes]",
     "bring held changes into the workspace or onto a branch, or agents' sessions out of the box"},
    {"discard", "[DRAFT | RUN] [--yes] [-- PATH...]", "drop a draft, or held changes"},
    {"help", "[SUBCOMMAND | settings]", "show this help, or the keys of a policy"},
    {"version", "", "show hako's version"},
    {"import", "FILE",
     "print a devcontainer.json, or the settings of sandbox-runtime, Claude Code, Codex or "
     "ai-jail, as a policy"},
    {"check", "[OPTION... | --with 'WRAPPER...' | --here] [--json]",
     "show which holes are open in a box, in another sandbox, or in this place"},
    {"login", "[OPTION...] AGENT",
     "log an agent in for the first time, in a box with no workspace"},
    {"ps", "[--all] [--json]", "list the live runs, and the questions and drafts that wait"},
    {"attach", "[RUN] [--detach-keys KEYS]",
     "give a detached run this terminal, or print its output"},
    {"wait", "RUN...", "wait until the runs have ended, and exit with the first failing status"},
    {"exec", "[RUN] -- [COMMAND [ARG...]]", "run one more command in a live run's box"},
    {"stop", "[RUN]", "end a run: politely, then for certain"},
    {"log", "[RUN] [--follow] [--blocked] [--json] | [RUN] --suggest",
     "show what a run did, or the policy that would allow what was blocked"},
    {"watch", "[RUN] [--until-answered]", "follow the live runs, and answer their questions"},
    {"allow", "[RUN] HOST | @GROUP | --host-port PORT [--save]",
     "allow a host, a group or a host port in a live run"},
    {"revoke", "[RUN] HOST | @GROUP | --host-port PORT [--save]",
     "block one of those in a live run, and close its connections"},
    {"approve", "ID [--once | --run | --always]", "say yes to a question"},
    {"reject", "ID", "say no to a question"},
    {"mcp-server", "[OPTION...]", "offer a box as tools to an agent or a program, over stdio"},
    {.name = "secret"},
    {"profile", "list | show NAME [--json]", "list the profiles, or print one"},
    {"completion", "bash | zsh | fish", "print the completion script for a shell"},
    {0},
};

const Command *command_named(const char *name) {
    for (const Command *command = commands; command->name; command++)
        if (command->usage && text_is(command->name, name))
            return command;
    return NULL;
}
