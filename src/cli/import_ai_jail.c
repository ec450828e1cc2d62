/* ai-jail's .ai-jail. Only what it switches on in so many words is opened. */
#include <string.h>

#include "cli/import.h"

#define LOCKED "lockdown overrides it"

static const struct {
    const char *key;
    bool opens; /* the value that does */
    SettingId id;
} switches[] = {
    {"no_gpu", false, BOX_GPU},
    {"no_display", false, BOX_DISPLAY},
    {"x11", true, BOX_X11},
    {"ssh", true, BOX_SSH},
    {"agent_state", true, BOX_AGENT_STATE},
    {"terminal_passthrough", true, BOX_TERMINAL_PASSTHROUGH},
};

static void read_maps(Import *import, Field root, const char *key, SettingId id) {
    Fields maps = import_list(import, root, key, JSON_STRING);
    EACH (map, maps) {
        Bytes rest = bytes_of(import_text(*map)), source = rest;
        const char *inside = take_until(&rest, ':', &source) ? bytes_text(rest) : NULL;
        import_grant(import, id, import_path(import_base(import), bytes_text(source)),
                     inside ? import_path(import_base(import), inside) : NULL, *map);
        if (text_is(key, "overlay_maps"))
            import_note(import, *map, "it is shared read-only, without a layer to write to");
    }
}

static void read_patterns(Import *import, Field root, const char *key, SettingId id) {
    Fields patterns = import_list(import, root, key, JSON_STRING);
    EACH (pattern, patterns) {
        const char *text = import_text(*pattern);
        bool anywhere = strchr(text, '*') && !strchr(text, '/'); /* the wider reading */
        import_restrict(import, id, anywhere ? text_format("**/%s", text) : text, *pattern);
    }
}

static void read_network(Import *import, Field root) {
    Field network = import_typed(import, root, "network", JSON_TRUE);
    Fields hosts = import_list(import, root, "allow_hosts", JSON_STRING);
    EACH (host, hosts) {
        if (strchr(import_text(*host), '*')) {
            import_note(import, *host, "ai-jail takes names, not patterns");
            continue;
        }
        import_allow_host(import, import_text(*host), *host);
        /* An entry covers its subdomains too; an address has none, and is refused here. */
        import_add(import, NETWORK_ALLOW, text_format("*.%s", import_text(*host)), NULL, *host);
    }
    if (network.value && !hosts.count)
        import_add(import, NETWORK_MODE, json_is_true(network.value) ? "public" : "off", NULL,
                   network);
    else if (json_is_true(network.value))
        import_note(import, network, "allow_hosts is narrower");
    else if (network.value)
        import_note(import, network, "as in ai-jail, the hosts of allow_hosts stay open");
}

static void read_openings(Import *import, Field root) {
    import->writable = true;
    read_maps(import, root, "rw_maps", FILES_WRITE);
    read_maps(import, root, "ro_maps", FILES_READ);
    read_maps(import, root, "overlay_maps", FILES_READ);
    read_network(import, root);
    for (size_t i = 0; i < COUNT(switches); i++) {
        Field field = import_typed(import, root, switches[i].key, JSON_TRUE);
        if (field.value)
            import_add(import, switches[i].id,
                       json_is_true(field.value) == switches[i].opens ? "true" : "false", NULL,
                       field);
    }
    Fields variables = import_list(import, root, "env_pass", JSON_STRING);
    EACH (variable, variables)
        if (strpbrk(import_text(*variable), "=*") ||
            !import_add(import, ENV_PASS, import_text(*variable), NULL, *variable))
            import_note(import, *variable, "only names are copied, never values; see env.set");
}

static void read_gaps(Import *import, Field root) {
    Texts unshared = TEXTS("no_worktree", "no_toolchains", "no_mise"),
          limits = TEXTS("cpus", "rlimit");
    EACH (key, unshared) {
        Field field = import_typed(import, root, *key, JSON_TRUE);
        if (json_is_true(field.value))
            import_gap(import, field, "hako shares a worktree's repository and the toolchains");
    }
    EACH (key, limits) {
        Field field = import_take(import, root, *key);
        if (field.value)
            import_gap(import, field, "hako's limits are others; see [limits]");
    }
    Field commands = import_take(import, root, "commands");
    if (commands.value)
        import_gap(import, commands, "write [profile.NAME] tables in your own policy.toml");
}

void import_ai_jail(Import *import, Field root) {
    const char *distrust = import_ai_jail_distrust(import);
    import_doubt_all(import, distrust);
    Field lockdown = import_typed(import, root, "lockdown", JSON_TRUE);
    if (json_is_true(lockdown.value)) {
        import_add(import, NETWORK_MODE, "off", NULL, lockdown);
        import_leave(import, root, "rw_maps ro_maps overlay_maps network allow_hosts env_pass",
                     LOCKED);
        for (size_t i = 0; i < COUNT(switches); i++)
            import_leave(import, root, switches[i].key, LOCKED);
    } else {
        read_openings(import, root);
    }
    import_add(import, FILES_HOME, "fresh", NULL, (Field){NULL, "ai-jail keeps no home"});
    read_patterns(import, root, "mask", FILES_MASK);
    bool shown = json_is_true(import_typed(import, root, "no_hide_config", JSON_TRUE).value);
    if ((!shown || distrust) && file_exists(path_join(import->project, ".ai-jail")))
        import_restrict(import, FILES_MASK, ".ai-jail", (Field){NULL, "ai-jail hides its file"});
    read_patterns(import, root, "deny_paths", FILES_DENY);
    Fields hidden = import_list(import, root, "hide_dotdirs", JSON_STRING),
           exceptions = import_list(import, root, "mask_exceptions", JSON_STRING);
    EACH (folder, hidden) {
        const char *name = import_text(*folder);
        import_restrict(import, FILES_DENY, text_format("~/.%s", name + (name[0] == '.')), *folder);
    }
    EACH (exception, exceptions) {
        const char *path = import_text(*exception);
        if (!path[0] ||
            !import_add(import, FILES_UNMASK,
                        strchr("/~", path[0]) ? path : text_format("./%s", path), NULL, *exception))
            import_note(import, *exception, "hako cannot read this pattern");
    }
    import_leave(import, root, "deny_path_exceptions", "a deny has no exceptions");
    import_leave(import, root, "command", "name the command when you start hako");
    import_leave(import, root, "trust_project_config", "see hako trust");
    read_gaps(import, root);
    import_leave(import, root, "no_landlock no_seccomp no_rlimits private_home inherit_env",
                 "this part of the box cannot be switched");
    import_leave(import, root, "no_docker systemd_user",
                 "no socket is shared unless box.sockets names it");
    import_leave(import, root, "allow_tcp_ports", "a port is allowed with its host, as HOST:PORT");
}
