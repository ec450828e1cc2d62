/* Turns hosts and paths into settings that are never looser than their source. */
#include <string.h>

#include "cli/import.h"
#include "format/glob.h"
#include "policy/values.h"

#define WILDCARDS "*?["

static const char system_folders[] = "/usr /etc /opt /bin /sbin /lib /lib32 /lib64 /nix /gnu";

static Anchors anchors_of(const Import *import) {
    return (Anchors){import->place.home, import->place.workspace};
}

bool import_add(Import *import, SettingId id, const char *text, const char *second, Field from) {
    TRY(value_add(NEW(Policy), id, text, second, from.key, anchors_of(import)));
    Items *items = &import->policy.of[id];
    if (!settings[id].list)
        *items = (Items){0};
    EACH (item, *items)
        if (text_is(item->text, text) && text_is(item->second, second))
            return true;
    PUSH(items, (Item){.text = text, .second = second, .origin = from.key});
    return true;
}

void import_allow_host(Import *import, const char *host, Field from) {
    const char *name = bytes_text(bytes_at(host, strcspn(host, ":")));
    if (text_is(host, "*")) {
        if (!policy_is(&import->policy, NETWORK_MODE, "off"))
            import_add(import, NETWORK_MODE, "public", NULL, from);
    } else if (text_among(text_lower(name), "localhost 127.0.0.1") || text_after(host, "[::1]"))
        import_note(import, from, "localhost is the box itself; see network.host_ports");
    else if (strchr(host, '@') || !import_add(import, NETWORK_ALLOW, host, NULL, from))
        import_note(import, from, "it is neither a host nor *.DOMAIN");
}

void import_deny_host(Import *import, const char *host, Field from) {
    if (import_add(import, NETWORK_DENY, host, NULL, from))
        return;
    const char *port = text_after(host, "*:");
    uint64_t number;
    if (port && text_to_number(port, UINT16_MAX, &number) && number != 80 && number != 443 &&
        !policy_is(&import->policy, NETWORK_MODE, "public")) {
        Items kept = {0};
        EACH (item, import->policy.of[NETWORK_ALLOW])
            if (!text_ends_with(item->text, host + 1) && !text_ends_with(item->text, ":*"))
                PUSH(&kept, *item);
        import->policy.of[NETWORK_ALLOW] = kept;
        import_note(import, from, "there is no deny by port, so no host is allowed on this one");
        return;
    }
    import_add(import, NETWORK_MODE, "off", NULL, from);
    if (!text_is(host, "*"))
        import_note(import, from, "hako cannot deny exactly this, so the network is off");
}

const char *import_absolute(const Import *import, const char *path) {
    const char *absolute = value_path(path, anchors_of(import));
    return absolute ? path_clean(absolute) : NULL;
}

const char *import_base(const Import *import) {
    return text_is(import->project, import->place.workspace) ? "" : import->project;
}

const char *import_path(const char *base, const char *path) {
    return !path[0] || strchr("~$", path[0]) ? path : path_join(base, path);
}

/* A folder stands for all that is in it. */
static const char *without_tail(const char *path) {
    size_t size = strlen(path) - (text_ends_with(path, "/**") ? 2 : 0);
    while (size > 1 && path[size - 1] == '/')
        size--;
    return text_is(path, "**") ? "." : bytes_text(bytes_at(path, size));
}

static const char *why_not_shared(const Import *import, const char *real) {
    if (!real)
        return "it does not exist here";
    if (text_among(real, "/ /tmp /var/tmp /run") || path_below(real, "/dev") ||
        path_below(real, "/proc"))
        return "the box has its own";
    if (path_below(real, import->place.state) || path_below(real, import->place.config))
        return "no box sees hako's own folders";
    return NULL;
}

void import_grant(Import *import, SettingId id, const char *path, const char *inside, Field from) {
    path = without_tail(path);
    const char *absolute = import_absolute(import, path);
    const char *real = absolute ? path_resolve(absolute, NULL) : NULL;
    const char *reason = !absolute                           ? "only ~/ is expanded in a path"
                         : !real && strpbrk(path, WILDCARDS) ? "hako shares paths, not patterns"
                                                             : why_not_shared(import, real);
    if (id == FILES_WRITE && real && !inside && path_below(import->place.workspace, real)) {
        import->writable = true;
        if (text_is(real, import->place.workspace))
            return;
    }
    if (reason || !import_add(import, id, path, inside, from))
        import_note(import, from, reason ? reason : "its place inside is no path");
}

/* Masks reach only into shared folders, so a system file is covered by an empty one. */
static void hide_system_path(Import *import, const char *path, Field from) {
    bool pattern = strpbrk(path, WILDCARDS);
    if (!pattern && access(path, R_OK) < 0)
        return;
    if (pattern || folder_exists(path))
        import_refuse(import, from,
                      "hako can hide only single files of the system's folders; name those, or "
                      "take the rule out");
    else
        import_add(import, FILES_WRITE, "/dev/null", path, from);
}

static bool is_system_path(const Import *import, const char *path) {
    Texts folders = text_split(system_folders, ' ');
    TRY(!path_below(path, import->place.workspace) && !path_below(path, import->place.home));
    EACH (folder, folders)
        if (path_below(path, *folder))
            return true;
    return text_is(path, "/");
}

/* Alternatives in braces become a star, which matches more. */
static const char *without_braces(const char *pattern) {
    const char *open = strchr(pattern, '{'), *close = open ? strpbrk(open, "}/") : NULL;
    if (!close || *close != '}')
        return pattern;
    return text_format("%.*s*%s", (int)(open - pattern), pattern, without_braces(close + 1));
}

/* One pattern for each alternative, if the pattern has a single, plain list of them. */
static Texts alternatives_of(const char *pattern) {
    const char *open = strchr(pattern, '{'), *close = open ? strpbrk(open + 1, "{}/\\") : NULL;
    Texts patterns = {0};
    if (!close || *close != '}' || strchr(close, '{') || strstr(pattern, "\\{"))
        return patterns;
    const char *list = text_format("%.*s", (int)(close - open - 1), open + 1);
    if (!strchr(list, ',') || list[0] == ',' || text_ends_with(list, ",") || strstr(list, ",,"))
        return patterns;
    Texts words = text_split(list, ',');
    EACH (word, words)
        PUSH(&patterns, text_format("%.*s%s%s", (int)(open - pattern), pattern, *word, close + 1));
    return patterns;
}

static void restrict_pattern(Import *import, SettingId id, const char *pattern, Field from) {
    /* "./" also keeps a leading "!" from making an exception. */
    if (!strchr("/~$", pattern[0]) && !text_after(pattern, "**/") && !text_after(pattern, "./"))
        pattern = text_format("./%s", pattern);
    if (import_base(import)[0] && text_after(pattern, "./"))
        import_restrict(import, id, path_join(glob_quote(import->project), pattern), from);
    const char *absolute = import_absolute(import, pattern);
    if (!absolute || strchr(pattern, '{')) {
        import_refuse(import, from, "hako cannot tell which paths this closes; write them out");
        return;
    }
    const char *real = path_resolve_partly(absolute, NULL);
    if (id != FILES_GUARD && is_system_path(import, real))
        hide_system_path(import, real, from);
    if (text_is(absolute, "/") && id == FILES_GUARD)
        pattern = "/*";
    else if (text_is(pattern, "~") || text_is(pattern, "./.") || pattern[0] == '/')
        pattern = absolute;
    if (!import_add(import, id, pattern, NULL, from))
        import_refuse(import, from, "hako cannot read this pattern; write the paths out");
    if (!text_is(real, absolute) && !strpbrk(absolute, WILDCARDS))
        import_add(import, id, glob_quote(real), NULL, from);
}

void import_restrict(Import *import, SettingId id, const char *pattern, Field from) {
    pattern = without_tail(pattern);
    Texts patterns = alternatives_of(pattern);
    if (!patterns.count) {
        PUSH(&patterns, without_braces(pattern));
        if (!text_is(patterns.at[0], pattern))
            import_note(import, from, text_format("widened to \"%s\"", patterns.at[0]));
    }
    EACH (each, patterns)
        restrict_pattern(import, id, *each, from);
}

static bool is_reopened(const Import *import, const char *path, const char *closed) {
    EACH (open, import->reopened)
        if (path_below(path, *open) && path_below(*open, closed))
            return true;
    return false;
}

/* A pattern acts below the top of a shared folder; this finds one for the top or its parents. */
static const Item *rule_over(const Import *import, SettingId id, const char *path) {
    EACH (rule, import->policy.of[id]) {
        const char *pattern = import_absolute(import, rule->text);
        Glob glob;
        bool firm = id == FILES_GUARD ||
                    (id == FILES_DENY && rule < import->policy.of[id].at + import->firm_denies);
        if (!pattern || !glob_parse(pattern, &glob))
            continue;
        for (const char *part = path; part[1]; part = path_parent(part))
            if ((text_is(pattern, part) || glob_matches(&glob, part + 1, true)) &&
                (firm || !is_reopened(import, path, part)))
                return rule;
    }
    return NULL;
}

static const Item *hiding_rule(const Import *import, const char *path) {
    const Item *rule = rule_over(import, FILES_DENY, path);
    return rule ? rule : rule_over(import, FILES_MASK, path);
}

static void settle_grants(Import *import, SettingId id) {
    Items kept = {0};
    EACH (grant, import->policy.of[id]) {
        const char *real = path_resolve_partly(import_absolute(import, grant->text), NULL);
        Field from = {NULL, grant->origin};
        const Item *rule = hiding_rule(import, real);
        if (text_is(real, "/dev/null") ||
            !(rule || (id == FILES_WRITE && rule_over(import, FILES_GUARD, real))))
            PUSH(&kept, *grant);
        else if (rule)
            import_note(import, from, text_format("%s closes it", rule->origin));
        else
            import_add(import, FILES_READ, grant->text, grant->second, from);
    }
    import->policy.of[id] = kept;
}

void import_settle(Import *import) {
    settle_grants(import, FILES_WRITE);
    settle_grants(import, FILES_READ);
    import_withhold(import);
    const Item *hidden = hiding_rule(import, import->place.workspace),
               *guard = rule_over(import, FILES_GUARD, import->place.workspace);
    if (hidden)
        import_refuse(import, (Field){NULL, hidden->origin},
                      "it hides the workspace, which every box shows; import from another folder, "
                      "or take the rule out");
    if (guard || !import->writable)
        import_add(import, FILES_MODE, "read-only", NULL,
                   (Field){NULL, guard ? guard->origin : "the source does not let it be written"});
    if (!policy_item(&import->policy, NETWORK_MODE))
        import_add(import, NETWORK_MODE, "allow", NULL, (Field){NULL, "only named hosts"});
}
