/* hako run */
#include "run/run.h"
#include "cli/cli.h"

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
    if (request->trust == TRUST_CHANGED || withheld.count) {
        notice(PROJECT_POLICY " %s, so it only tightens the box%s",
               request->trust == TRUST_CHANGED ? "has changed since you trusted it"
                                               : "is not trusted",
               withheld.count ? text_format(" (left out: %s)", text_join(withheld, ", ")) : "");
        notice_more("to see what it asks for and accept it: hako trust");
    }
    return true;
}

bool cli_run(Texts words, int *status) {
    static Request request;
    const char *help = NULL;
    bool loaded = cli_request(words, (Option[]){{"--help", NULL, &help}, {0}}, &request);
    if (help)
        return cli_help((Texts){0}, status);
    return loaded && check_trust(&request) && run_command(&request, status);
}
