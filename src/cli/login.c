/* hako login */
#include <stdlib.h>

#include "base/process.h"
#include "box/writable.h"
#include "cli/cli.h"
#include "policy/network.h"
#include "run/open_url.h"
#include "run/run.h"

static Request request;

/* The user asked for this, but only for the agent's own login page. */
static void open_in_browser(const char *address) {
    Plan plan = {.request = &request};
    Url url;
    bool expected = false;
    EACH (host, request.policy.of[AGENT_LOGIN_HOSTS])
        expected |= url_parse(address, &url) && text_is(url.scheme, "https") &&
                    network_name_matches(host, url.host);
    const char *chosen = getenv("BROWSER"), *opener = chosen && chosen[0] ? chosen : "xdg-open";
    const char *program = expected ? writable_safe_program(&plan, opener) : NULL;
    if (!program || process_start(&(Program){
                        program, TEXTS(opener, address), texts_of((const char *const *)environ),
                        "/", (int[]){-1, -1, -1}, 3, .own_session = true, .outlives = true}) < 0)
        notice("to log in, open this in your browser: %s", address);
}

bool cli_login(Texts words, int *status) {
    Policy flags = {0};
    size_t used;
    TRY(place_find_user(&request.place));
    Anchors anchors = {request.place.home, request.place.folder};
    TRY(flags_parse(words, NULL, anchors, &flags, &used));
    if (used + 1 != words.count)
        return fail("write hako login AGENT; hako profile list names the agents");
    TRY(value_add(&flags, RUN_PROFILE, words.at[used], NULL, "login", anchors) &&
        value_add(&flags, FILES_HOME, "fresh", NULL, "login", anchors) &&
        value_add(&flags, NETWORK_PUBLISH, "auto", NULL, "login", anchors));
    request.command = TEXTS(words.at[used]);
    request.logging_in = true;
    TRY(layers_load(&request, &flags));
    if (policy_number(&request.policy, BOX_AGENT_STATE))
        return fail("%s: hako login stores the login itself; leave --agent-state out",
                    policy_origin(&request.policy, BOX_AGENT_STATE));
    request.command = policy_texts(&request.policy, AGENT_LOGIN);
    if (!request.command.count)
        return fail(
            "the profile %s has no login: log in with the agent outside a box, or export its key",
            request.profile);
    EACH (host, request.policy.of[AGENT_LOGIN_HOSTS])
        PUSH(&request.policy.of[NETWORK_ALLOW], *host);
    open_url_set_handler(open_in_browser);
    static Run run;
    run_open(&run);
    bool started = run_command(&request, &run, status);
    run_close(&run);
    TRY(started);
    notice("logged in; the login is stored where %s keeps it, outside every box", request.profile);
    return true;
}
