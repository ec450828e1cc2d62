/* The subcommands, and what they share. */
#pragma once

#include "policy/flags.h"
#include "policy/layers.h"

/* Each gets the words after its name. False is reported by main, with status 125; so is a failed
 * write to stdout. */
typedef bool Subcommand(Texts words, int *status);
MUST_USE Subcommand cli_run, cli_run_short, cli_login, cli_explain, cli_doctor, cli_check;
MUST_USE Subcommand cli_init, cli_trust, cli_import, cli_profile;
MUST_USE Subcommand cli_diff, cli_apply, cli_discard, cli_undo, cli_gc;
MUST_USE Subcommand cli_ps, cli_exec, cli_log, cli_watch;
MUST_USE Subcommand cli_stop, cli_allow, cli_revoke, cli_approve, cli_reject;
MUST_USE Subcommand cli_help, cli_version, cli_completion;

typedef struct {
    const char *name;
    Subcommand *run; /* NULL if the word is only reserved */
    const char *usage, *help;
} Command;
extern const Command commands[]; /* ends with a zeroed one */
/* NULL if there is none, or the word is only reserved. */
const Command *command_named(const char *name);
/* "--ro PATH", and a setting's other flags. */
Texts help_flags(const Setting *setting);

/* Reads the settings' flags, `options` and the command, and loads the policy. */
MUST_USE bool cli_request(Texts words, const Option *options, Request *out);
/* For a subcommand that has only `options`, and is about the workspace around the current folder
 * (or --workspace). Other words, "--" included, go to `operands`, or are refused if that is NULL.
 * `place` may be NULL too. */
MUST_USE bool cli_place(Texts words, const Option *options, Place *place, Texts *operands);
/* True if the user says yes, or gave --yes. Without a terminal, that is needed. */
MUST_USE bool cli_confirm(const char *question, bool yes);

/* Offers hako init's proposal: once for a repository, on a terminal, and if there is no policy file
 * and something to propose. True if it wrote one, so the layers must be read again. False is no
 * error: it reports its own. */
bool init_offer(const Place *place);

/* A line on stdout, escaped for a terminal. */
void cli_print(const char *format, ...) PRINTF_LIKE(1);
