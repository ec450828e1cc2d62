#include "policy/layers.h"

#include <errno.h>
#include <stdlib.h>

#include "policy/file.h"

static Anchors file_anchors(const Request *request) {
    return (Anchors){request->place.home, request->place.workspace};
}

static bool read_layer(Request *request, const char *path, ProfileTables *profiles) {
    Bytes content;
    Policy layer = {0};
    TRY(file_read(AT_FDCWD, path, TOML_SIZE_MAX, &content));
    PUSH(&request->files, path);
    TRY(policy_parse(content, path, file_anchors(request), &layer, profiles));
    policy_add(&request->policy, &layer);
    return true;
}

static bool add_user_layers(Request *request, const Policy *flags) {
    const char *path = path_join(request->place.config, "policy.toml");
    ProfileTables tables = {0};
    struct stat info;
    if (lstat(path, &info) == 0 || (errno != ENOENT && errno != ENOTDIR))
        TRY(read_layer(request, path, &tables));

    const char *asked = policy_text(flags, RUN_PROFILE);
    if (text_is(asked, "none"))
        return true;
    EACH (table, tables)
        if (text_is(table->name, asked ? asked : path_name(request->command.at[0]))) {
            request->profile = table->name;
            policy_add(&request->policy, &table->layer);
        }
    return !asked || request->profile ||
           fail("there is no profile \"%s\": add a [profile.%s] table to %s", asked, asked, path);
}

static bool add_project_layer(Request *request) {
    Bytes content;
    request->trust = TRUST_NO_FILE;
    TRY(trust_read_file(&request->place, &content));
    if (!content.data)
        return true;
    const char *path = path_join(request->place.workspace, PROJECT_POLICY);
    Policy layer = {0};
    TRY(policy_parse(content, path, file_anchors(request), &layer, NULL));
    PUSH(&request->files, path);
    request->trust = trust_check(&request->place, content);
    if (request->trust == TRUST_GIVEN)
        policy_add(&request->policy, &layer);
    else
        trust_divide(&layer, &request->policy, &request->untrusted);
    return true;
}

/* A box can move the next run's workspace down, by making a repository in a subfolder. That must
 * not shed the denies of the project around it. */
static bool add_outer_layers(Request *request) {
    Place outer = request->place;
    while (outer.workspace &&
           !path_below(outer.home, outer.workspace = path_parent(outer.workspace))) {
        const char *path = path_join(outer.workspace, PROJECT_POLICY);
        struct stat info;
        Bytes content;
        Policy layer = {0}, unused = {0};
        if (lstat(path, &info) < 0 || info.st_uid != geteuid())
            continue;
        TRY(trust_read_file(&outer, &content) &&
            policy_parse(content, path, (Anchors){outer.home, outer.workspace}, &layer, NULL));
        PUSH(&request->files, path);
        trust_divide(&layer, &request->policy, &unused);
    }
    return true;
}

bool layers_load(Request *request, const Policy *flags) {
    if (!request->command.count) {
        const char *shell = getenv("SHELL");
        request->command = TEXTS(shell && shell[0] ? shell : "/bin/sh");
    }
    TRY(add_user_layers(request, flags) && add_outer_layers(request) && add_project_layer(request));
    EACH (file, flags->of[RUN_POLICY])
        TRY(read_layer(request, file->text, NULL));
    policy_add(&request->policy, flags);
    return true;
}
