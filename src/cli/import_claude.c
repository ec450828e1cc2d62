/* The sandbox and permissions of Claude Code's settings.json. */
#include <string.h>

#include "cli/import.h"

#define EDIT_TOOLS "Edit Write MultiEdit NotebookEdit"
#define OWN_TOOL "it is about Claude Code's own tools, and only Claude Code can apply it"

/* Tool, or Tool(specifier). */
typedef struct {
    const char *tool, *specifier;
} ToolRule;

static ToolRule rule_of(Field field) {
    Bytes rest = bytes_trim(bytes_of(import_text(field))), tool = rest;
    if (!take_until(&rest, '(', &tool))
        return (ToolRule){bytes_text(tool), ""};
    rest.size -= text_ends_with(bytes_text(rest), ")");
    return (ToolRule){bytes_text(tool), bytes_text(bytes_trim(rest))};
}

/* As gitignore, where "//" is the root, and "/" is where the settings belong. */
static void restrict_path(Import *import, SettingId id, const char *pattern, const char *base,
                          Field from) {
    if (pattern[0] == '!') {
        import_note(import, from, "an exception is not carried over");
    } else if (text_after(pattern, "//")) {
        import_restrict(import, id, pattern + 1, from);
    } else if (pattern[0] == '/') {
        import_restrict(import, id, text_format(".%s", pattern), from);
        if (base[0])
            import_restrict(import, id, text_format("%s%s", base, pattern), from);
    } else {
        bool placed = pattern[0] == '~' || text_after(pattern, "./") ||
                      text_after(pattern, "../") || text_after(pattern, "**");
        import_restrict(import, id, placed ? pattern : text_format("**/%s", pattern), from);
    }
}

/* Keeps the plain words at the start: a shorter rule covers more. */
static void restrict_command(Import *import, SettingId id, const char *specifier, Field from) {
    size_t tail = text_ends_with(specifier, ":*") || text_ends_with(specifier, " *") ? 2 : 0;
    Texts words = text_split(bytes_text(bytes_at(specifier, strlen(specifier) - tail)), ' '),
          kept = {0};
    EACH (word, words) {
        if (**word == '*' || strpbrk(*word, "\"'`$=|&;<>()[\\@") || strstr(*word, "://"))
            break;
        PUSH(&kept, *word);
        if (strchr(*word, '*'))
            break;
    }
    if (!import_add(import, id, text_join(kept, " "), NULL, from))
        import_note(import, from, "it names no program, so only Claude Code can apply it");
    else if (kept.count < words.count)
        import_note(import, from, text_format("widened to \"%s\"", text_join(kept, " ")));
}

static void read_restriction(Import *import, Field field, bool asks, const char *base) {
    ToolRule rule = rule_of(field);
    const char *host = text_after(rule.specifier, "domain:");
    bool reads = text_is(rule.tool, "Read"), edits = text_among(rule.tool, EDIT_TOOLS),
         whole = !rule.specifier[0] || text_among(rule.specifier, "* ** ./**");
    if (text_is(rule.tool, "Bash")) {
        restrict_command(import, asks ? COMMANDS_ASK : COMMANDS_DENY, rule.specifier, field);
        return;
    }
    if (text_is(rule.tool, "WebFetch") && host) {
        import_deny_host(import, host, field);
    } else if (edits && whole && !asks) {
        import_restrict(import, FILES_GUARD, "/", field);
    } else if ((reads || edits) && !whole) {
        restrict_path(import, reads ? FILES_DENY : FILES_GUARD, rule.specifier, base, field);
    } else {
        import_note(import, field, OWN_TOOL);
        return;
    }
    if (asks)
        import_note(import, field, "hako cannot ask about this, so it is closed");
}

static bool covers_tool(Fields rules, const char *tool) {
    EACH (field, rules) {
        ToolRule rule = rule_of(*field);
        if (text_is(rule.tool, tool) && (!rule.specifier[0] || text_is(rule.specifier, "*")))
            return true;
    }
    return false;
}

static void read_allowance(Import *import, Field field) {
    ToolRule rule = rule_of(field);
    const char *host = text_after(rule.specifier, "domain:"), *path = rule.specifier;
    bool edits = text_among(rule.tool, EDIT_TOOLS);
    if (text_is(rule.tool, "WebFetch") && host && !text_is(host, "*"))
        import_allow_host(import, host, field);
    else if (edits && (text_after(path, "//") || text_after(path, "~/")))
        import_grant(import, FILES_WRITE, path + (path[0] == '/'), NULL, field);
    else
        import_note(import, field, "it only spares a prompt of Claude Code's");
}

void import_claude(Import *import, Field root) {
    const char *folder = path_parent(import->file);
    bool own = text_is(folder, place_folder(&import->place, "CLAUDE_CONFIG_DIR", ".claude"));
    const char *base = own ? folder : "";
    Field sandbox = import_table(import, root, "sandbox"),
          permissions = import_table(import, root, "permissions"),
          mode = import_typed(import, permissions, "defaultMode", JSON_STRING);
    Fields allowed = import_list(import, permissions, "allow", JSON_STRING),
           asked = import_list(import, permissions, "ask", JSON_STRING),
           denied = import_list(import, permissions, "deny", JSON_STRING),
           folders = import_list(import, permissions, "additionalDirectories", JSON_STRING);
    bool strict = json_is_true(document_get(sandbox.value, "network.strictAllowlist")),
         managed = json_is_true(document_get(sandbox.value, "network.allowManagedDomainsOnly"));
    import->writable = true;
    EACH (rule, allowed)
        if (covers_tool(denied, rule_of(*rule).tool) || covers_tool(asked, rule_of(*rule).tool))
            import_note(import, *rule, "a deny or ask rule for the whole tool overrides it");
        else
            read_allowance(import, *rule);
    EACH (path, folders)
        import_grant(import, FILES_WRITE, import_text(*path), NULL, *path);
    import_srt_keys(import, sandbox, base);
    EACH (rule, asked)
        read_restriction(import, *rule, true, base);
    EACH (rule, denied)
        read_restriction(import, *rule, false, base);

    if (text_is(import_text(mode), "plan"))
        import_restrict(import, FILES_GUARD, "/", mode);
    else if (mode.value && !text_is(import_text(mode), "dontAsk"))
        import_note(import, mode, OWN_TOOL);
    if (strict || managed || text_is(import_text(mode), "dontAsk"))
        import_add(import, APPROVAL_MODE, "never", NULL, (Field){NULL, "the source never asks"});
    else if (import->policy.of[COMMANDS_ASK].count)
        import_add(import, APPROVAL_MODE, "ask", NULL, (Field){NULL, "permissions.ask"});
    import_leave(import, sandbox,
                 "enabled failIfUnavailable allowUnsandboxedCommands excludedCommands",
                 "every command runs in the box, always");
    import_leave(import, sandbox, "autoAllowBashIfSandboxed", OWN_TOOL);
    import_leave(import, root, "env", "values may be secrets, and are never copied; see env.set");
}
