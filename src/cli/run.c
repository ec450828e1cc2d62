/* hako run */
#include "run/run.h"
#include "cli/cli.h"
#include "cli/explain.h"

static bool check_trust(const Request *request) {
    Texts withheld = {0};
    for (SettingId id = 0; id < SETTING_COUNT; id++)
        if (request->untrusted.of[id].count)
            PUSH(&withheld, settings[id].key);
    if (request->trust == TRUST_CHANGED && !isatty(0) && !isatty(2)) {
        error_set(PROJECT_POLICY
                  " has changed since you trusted it, and there is no terminal to tell you on");
        return fail_mend("to see the change and accept it: hako trust");
    }
    if (request->trust == TRUST_NO_FILE && request->place.workspace &&
        trust_copy(&request->place).size)
        notice("the " PROJECT_POLICY " that you trusted is gone, and its rules with it (hako trust "
               "--revoke ends this notice)");
    if (request->trust == TRUST_CHANGED || withheld.count) {
        notice(PROJECT_POLICY " %s, so it only tightens the box%s",
               request->trust == TRUST_CHANGED ? "has changed since you trusted it"
                                               : "is not trusted",
               withheld.count ? text_format(" (left out: %s)", text_join(withheld, ", ")) : "");
        notice_more("to see what it asks for and accept it: hako trust");
    }
    return true;
}

static Request asked;
static Run run;
static const char *dry_run;
static const Option options[] = {{"--dry-run", NULL, &dry_run}, {0}};

static bool start(Texts words, int *status) {
    if (dry_run) {
        TRY(run_plan(&asked, &run));
        explain_plan(&run.plan, false);
        return true;
    }
    bool agent = asked.policy.of[AGENT_DESCRIPTION].count;
    if (agent && asked.place.workspace && init_offer(&asked.place))
        TRY(cli_request(words, options, &asked));
    return check_trust(&asked) && run_command(&asked, &run, status);
}

/* Without `run` or `--`, a reserved word after the options is a slip, and not a program's name. */
static bool check_not_reserved(Texts words) {
    const char *name = asked.command.at[0];
    size_t before = asked.options.count;
    for (const Command *command = commands; command->name; command++)
        if (text_is(name, command->name) && before && before < words.count &&
            !text_is(words.at[before - 1], "--"))
            return fail(
                "\"%s\" is one of hako's own words: write hako %s OPTIONS, or hako OPTIONS -- %s",
                name, name, name);
    return true;
}

static bool open_and_start(Texts words, bool is_short, int *status) {
    run_open(&run);
    bool started = cli_request(words, options, &asked) &&
                   (!is_short || check_not_reserved(words)) && start(words, status);
    run_close(&run);
    return started;
}

bool cli_run(Texts words, int *status) {
    return open_and_start(words, false, status);
}

bool cli_run_short(Texts words, int *status) {
    return open_and_start(words, true, status);
}
