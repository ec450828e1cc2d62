#include "policy/settings.h"

#include <string.h>

const Setting settings[SETTING_COUNT] = {
    [FILES_MODE] =
        {"files.mode", TYPE_CHOICE, .choices = "direct review read-only",
         .flags = {{"--direct", .value = "direct"},
                   {"--review", .value = "review"},
                   {"--read-only", .value = "read-only"}},
         .help =
             "the command changes the workspace, has its changes held for review, or cannot write"},
    [FILES_READ] = {"files.read", TYPE_GRANT, .list = true,
                    .flags = {{"--ro", "PATH"}, {"--ro-at", "PATH INSIDE"}},
                    .help = "share a file or folder, read-only"},
    [FILES_WRITE] = {"files.write", TYPE_GRANT, .list = true,
                     .flags = {{"--rw", "PATH"}, {"--rw-at", "PATH INSIDE"}},
                     .help = "share a file or folder, writable"},
    [FILES_MASK] = {"files.mask", TYPE_GLOB, .list = true, .effect = TIGHTENS,
                    .flags = {{"--mask", "GLOB"}}, .help = "make matching files read as empty"},
    [FILES_DENY] = {"files.deny", TYPE_GLOB, .list = true, .effect = TIGHTENS,
                    .flags = {{"--deny-path", "GLOB"}},
                    .help = "make matching files impossible to open"},
    [FILES_GUARD] = {"files.guard", TYPE_GLOB, .list = true, .effect = TIGHTENS,
                     .flags = {{"--guard", "GLOB"}},
                     .help = "keep the host's copy of matching files from changing"},
    [FILES_UNMASK] = {"files.unmask", TYPE_GLOB, .list = true, .flags = {{"--unmask", "GLOB"}},
                      .help = "make an exception to the masks"},
    [FILES_UNGUARD] = {"files.unguard", TYPE_GLOB, .list = true, .flags = {{"--unguard", "GLOB"}},
                       .help = "make an exception to the guards"},
    [FILES_CHECKPOINT] =
        {"files.checkpoint", TYPE_SWITCH,
         .flags = {{"--checkpoint", .value = "true"}, {"--no-checkpoint", .value = "false"}},
         .help = "save the workspace before a direct run, for hako diff and hako undo"},
    [FILES_HOME] = {"files.home", TYPE_CHOICE, .choices = "kept fresh",
                    .flags = {{"--fresh-home", .value = "fresh"}},
                    .help = "keep the private home for the next run, or start with an empty one"},
    [ENV_PASS] = {"env.pass", TYPE_VARIABLE_GLOB, .list = true, .flags = {{"--env", "NAME"}},
                  .help = "pass a variable in; * matches any text"},
    [ENV_SET] = {"env.set", TYPE_VARIABLE, .list = true, .flags = {{"--env", "NAME=VALUE"}},
                 .help = "set a variable inside"},
    [NETWORK_MODE] = {"network.mode", TYPE_CHOICE, .choices = "allow off public host",
                      .flags = {{"--net", "MODE"}, {"--network", .value = "public"}},
                      .help = "allow: only the allowed hosts; off: nothing; public: any public "
                              "address; host: the host's own network"},
    [NETWORK_ALLOW] = {"network.allow", TYPE_HOST, .list = true, .flags = {{"--allow", "HOST"}},
                       .help = "allow HOST or *.DOMAIN, on ports 80 and 443, or with :PORT or :*"},
    [NETWORK_DENY] = {"network.deny", TYPE_HOST, .list = true, .effect = TIGHTENS,
                      .flags = {{"--deny", "HOST"}},
                      .help =
                          "refuse a host, whatever allows it; on every port unless one is given"},
    [NETWORK_PRIVATE] = {"network.private", TYPE_HOST, .list = true,
                         .flags = {{"--allow-private", "HOST"}},
                         .help = "allow a host, and let it resolve to a private address"},
    [HTTP_RULES] = {"http", TYPE_TABLE, .list = true,
                    .help = "[[http]]: rules and budgets for one host's requests"},
    [HTTP_HOST] = {"http.host", TYPE_HOST, .effect = TIGHTENS,
                   .help =
                       "the host; with allow or ask, the table allows it, for those requests only"},
    [HTTP_ALLOW] = {"http.allow", TYPE_REQUEST, .list = true,
                    .help = "requests that pass: GET /repos/acme/**"},
    [HTTP_ASK] = {"http.ask", TYPE_REQUEST, .list = true, .help = "requests that need approval"},
    [HTTP_DENY] = {"http.deny", TYPE_REQUEST, .list = true, .effect = TIGHTENS,
                   .help = "requests that are refused, whatever allows them"},
    [HTTP_MAX_REQUESTS] = {"http.max_requests", TYPE_COUNT, .effect = LOWERS,
                           .help = "requests in one run"},
    [HTTP_MAX_UPLOAD] = {"http.max_upload", TYPE_SIZE, .effect = LOWERS,
                         .help = "bytes sent in one run"},
    [GIT_RULES] = {"git", TYPE_TABLE, .list = true,
                   .help = "[[git]]: allows fetching a repository over https"},
    [GIT_REPO] = {"git.repo", TYPE_REPOSITORY, .help = "HOST/PATH; the path may hold wildcards"},
    [GIT_PUSH] = {"git.push", TYPE_REF, .list = true,
                  .help = "branches that may be pushed to; other refs in full, as refs/tags/v*"},
    [SECRETS] = {"secret", TYPE_NAMED_TABLE, .list = true,
                 .flags = {{"--secret", "NAME@HOST[,HOST]"}},
                 .help =
                     "[secret.NAME]: keep $NAME outside, and put it into requests to these hosts"},
    [SECRET_ENV] = {"secret.env", TYPE_VARIABLE_GLOB,
                    .help = "the variable that holds the value, if it is not NAME"},
    [SECRET_FILE] = {"secret.file", TYPE_PATH, .help = "the file that holds the value"},
    [SECRET_COMMAND] = {"secret.command", TYPE_WORD, .list = true,
                        .help = "the command that prints the value"},
    [SECRET_TTL] = {"secret.ttl", TYPE_DURATION,
                    .help = "how long a value from a file or a command lasts"},
    [SECRET_HOSTS] = {"secret.hosts", TYPE_HOST, .list = true,
                      .help = "the hosts that get the value; this allows them"},
    [SECRET_REQUESTS] = {"secret.requests", TYPE_REQUEST, .list = true,
                         .help = "if given, the only requests that get the value"},
    [SECRET_HEADERS] = {"secret.headers", TYPE_NAME, .list = true,
                        .help = "if given, the only headers that get the value"},
    [BOX_SSH] = {"box.ssh", TYPE_SWITCH, .flags = {{"--ssh", .value = "true"}},
                 .help = "use the host's ssh-agent; the keys stay outside"},
    [LIMITS_TIME] = {"limits.time", TYPE_DURATION, .effect = LOWERS,
                     .flags = {{"--time", "DURATION"}},
                     .help = "end the run after this long: 90s, 15m, 1h30m"},
    [LIMITS_MEMORY] = {"limits.memory", TYPE_SIZE, .effect = LOWERS,
                       .flags = {{"--memory", "SIZE"}},
                       .help = "memory for the whole box: 512M, 8G"},
    [LIMITS_PROCESSES] = {"limits.processes", TYPE_COUNT, .effect = LOWERS,
                          .flags = {{"--processes", "N"}},
                          .help = "processes and threads in the whole box"},
    [BOX_NESTED] = {"box.nested", TYPE_SWITCH, .flags = {{"--nested", .value = "true"}},
                    .help = "let sandboxes be built inside, at the price of a weaker box"},
    [BOX_TERMINAL_PASSTHROUGH] =
        {"box.terminal_passthrough", TYPE_SWITCH,
         .flags = {{"--terminal-passthrough", .value = "true"}},
         .help = "keep terminal sequences that read the clipboard or transfer files"},
    [RUN_WORKSPACE] = {NULL, TYPE_PATH, .flags = {{"--workspace", "DIR"}},
                       .help = "use this folder as the workspace"},
    [RUN_NO_WORKSPACE] = {NULL, TYPE_SWITCH, .flags = {{"--no-workspace", .value = "true"}},
                          .help = "share no workspace, and start in the private home"},
    [RUN_POLICY] = {NULL, TYPE_PATH, .list = true, .flags = {{"--policy", "FILE"}},
                    .help = "read one more policy file"},
    [RUN_PROFILE] = {NULL, TYPE_NAME, .flags = {{"--profile", "NAME"}},
                     .help = "use this profile instead of the command's own; none for no profile"},
    [RUN_NAME] = {NULL, TYPE_NAME, .flags = {{"--name", "NAME"}}, .help = "name the run"},
    [RUN_FAIL_ON_BLOCK] = {NULL, TYPE_SWITCH, .flags = {{"--fail-on-block", .value = "true"}},
                           .help =
                               "exit with 123 if the command succeeded but something was blocked"},
    [RUN_QUIET] = {NULL, TYPE_SWITCH,
                   .flags = {{"--quiet", .value = "true"}, {"-q", .value = "true"}},
                   .help = "leave out the closing summary"},
};

SettingId setting_with_key(const char *key) {
    SettingId id = 0;
    while (id < SETTING_COUNT && !text_is(settings[id].key, key))
        id++;
    return id;
}

SettingId setting_table(SettingId id) {
    const char *key = settings[id].key, *dot = key ? strchr(key, '.') : NULL;
    return dot ? setting_with_key(bytes_text(bytes_at(key, (size_t)(dot - key)))) : SETTING_COUNT;
}
