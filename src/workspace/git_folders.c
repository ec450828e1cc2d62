#include "workspace/git_folders.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

#include "format/host.h"

bool git_read_config(int dir, const char *path, GitConfig *out) {
    Bytes text;
    *out = (GitConfig){0};
    return read_beneath(dir, path, GIT_CONFIG_MAX, &text) ? git_config_parse(text, out)
                                                          : errno == ENOENT;
}

bool git_setting_runs_programs(const GitSetting *setting) {
    static const char sections[] =
        "alias include includeif filter credential gpg pager difftool mergetool browser man "
        "web instaweb guitool sendemail imap url protocol hook uploadpack tar trailer http";
    Texts endings = text_split(
        "command cmd program helper editor pager driver textconv external hookspath fsmonitor "
        "askpass proxy uploadpack receivepack vcs tool templatedir filter hook path args worktree",
        ' ');
    const char *value = setting->value ? setting->value : "";
    if (text_is(setting->name, "partialclonefilter") ||
        (text_is(setting->name, "fsmonitor") && text_is(value, "false")))
        return false;
    EACH (ending, endings)
        if (text_ends_with(setting->name, *ending))
            return true;
    return text_among(setting->section, sections) || value[0] == '!' || strstr(value, "::") ||
           (value[0] == '-' && text_among(setting->name, "url pushurl remote mergeoptions"));
}

static bool is_plain(const char *text, const char *also) {
    for (const char *c = text; *c; c++)
        TRY(isalnum((unsigned char)*c) || *c & 0x80 || strchr(also, *c));
    return text[0] && text[0] != '-';
}

static bool is_remote_url(const char *text) {
    Url url;
    TRY(is_plain(text, "@:/._-~+%") && !strstr(text, "::") && !strstr(text, "@-") &&
        !strstr(text, ":-"));
    if (strstr(text, "://"))
        return url_parse(text, &url) && text_among(url.scheme, "https ssh") && !strstr(text, "//-");
    return text[strcspn(text, ":/")] == ':'; /* [user@]host:path */
}

static bool has_remote(GitConfig config, const char *name) {
    return git_config_get(config, text_format("remote.%s.url", name));
}

static bool is_harmless(GitConfig at_start, GitConfig config, const GitSetting *setting) {
    const char *section = setting->section, *name = setting->name, *value = setting->value;
    TRY(value);
    if (!setting->subsection)
        return text_among(section, "user author committer") && text_among(name, "name email");
    /* A name that is no remote would be taken for a folder, whose hooks a push would run. */
    if (text_is(section, "branch") && text_among(name, "remote pushremote"))
        return text_is(value, ".") || has_remote(config, value) || is_remote_url(value);
    if (text_is(section, "branch"))
        return text_among(name, "merge rebase description vscode-merge-base gh-merge-base");
    TRY(text_is(section, "remote") && !has_remote(at_start, setting->subsection) &&
        is_plain(setting->subsection, "._-"));
    return text_is(name, "url") ? is_remote_url(value)
                                : text_is(name, "fetch") && is_plain(value, "+*:/._-");
}

/* The settings that are not harmless, in order. */
static Texts sensitive_part(GitConfig at_start, GitConfig config, Texts *keys) {
    Texts part = {0};
    EACH (setting, config)
        if (!is_harmless(at_start, config, setting)) {
            PUSH(&part, git_config_write((GitConfig){setting, 1}));
            PUSH(keys, git_setting_key(setting));
        }
    return part;
}

bool git_edit_is_harmless(GitConfig at_start, GitConfig before, GitConfig after) {
    Texts old_keys = {0}, new_keys = {0};
    Texts old = sensitive_part(at_start, before, &old_keys),
          new = sensitive_part(at_start, after, &new_keys);
    size_t same = 0;
    while (same < old.count && same < new.count &&text_is(old.at[same], new.at[same]))
        same++;
    if (same == old.count && same == new.count)
        return true;
    return fail("%s", new.count >= old.count ? new_keys.at[same] : old_keys.at[same]);
}
