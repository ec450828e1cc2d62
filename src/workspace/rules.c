#include "workspace/rules.h"

#include <string.h>

#include "workspace/git_folders.h"

static const char built_in_masks[] =
    ".env .env.* *.env .dev.vars !*.example !*.sample !*.template !*.dist !*.defaults !*.schema "
    "!example.env !sample.env "
    "id_rsa id_dsa id_ecdsa id_ed25519 id_ecdsa_sk id_ed25519_sk *.pem *.key *.p12 *.pfx "
    ".npmrc .pypirc .netrc .git-credentials .pgpass .vault-token";

static const char built_in_guards[] =
    /* hako, and the agents */
    ".hako.toml .mcp.json .claude .codex .gemini .agents .pi .opencode opencode.json "
    "opencode.jsonc .cursor .aider.conf.yml .hermes **/.github/hooks **/.github/copilot "
    "**/.github/agents **/.github/skills **/.github/mcp.json **/.github/lsp.json "
    /* editors */
    ".vscode .idea .zed .devcontainer *.code-workspace .exrc .nvim.lua .nvimrc .vimrc "
    ".dir-locals.el "
    /* shells, and what git's hooks hand over to */
    ".envrc .bashrc .bash_profile .bash_login .bash_logout .profile .zshrc .zshenv .zprofile "
    ".zlogin .gitconfig .husky .pre-commit-config.yaml lefthook.yml .lefthook.yml "
    "lefthook-local.yml";

static const char dependency_folders[] =
    "node_modules .venv venv site-packages __pycache__ .tox .pnpm-store bower_components";

/* A pattern with a leading slash starts at the workspace, as in gitignore; people also mean an
 * absolute path by it, so it is read both ways. */
static void add_rule(RuleList *list, const char *text, const char *absolute, const char *origin) {
    Rule rule = {.text = text, .origin = origin, .built_in = text_is(origin, "built in")};
    if (!glob_parse(text, &rule.glob))
        return; /* the policy has checked it */
    if (absolute || text[rule.glob.negated] == '/')
        ignore(glob_parse(absolute ? absolute : text, &rule.absolute));
    if (absolute)
        rule.glob.body = NULL;
    PUSH(list, rule);
}

void rules_add(RuleList *list, const char *pattern, const char *origin) {
    add_rule(list, pattern, NULL, origin);
}

static RuleList make_list(const char *built_in, Items items) {
    RuleList list = {0};
    Texts patterns = text_split(built_in, ' ');
    EACH (pattern, patterns)
        rules_add(&list, *pattern, "built in");
    EACH (item, items)
        add_rule(&list, item->text, item->second, item->origin);
    return list;
}

void rules_make(const Request *request, Rules *out) {
    const Items *of = request->policy.of;
    *out = (Rules){make_list(built_in_masks, of[FILES_MASK]),
                   make_list("", of[FILES_DENY]),
                   make_list(built_in_guards, of[FILES_GUARD]),
                   make_list("", of[FILES_UNMASK]),
                   make_list("", of[FILES_UNGUARD]),
                   request->place.workspace};
    EACH (file, request->files) {
        const char *real = path_resolve(*file, NULL);
        if (real && !text_is(path_name(real), PROJECT_POLICY))
            rules_add(&out->guards, glob_quote(real), "a policy file");
    }
}

static bool starts_here(const Rules *rules, const Rule *rule, const char *top) {
    return rule->glob.body && (!rule->absolute.body || text_is(top, rules->workspace));
}

/* Most names are told apart by their first or their final byte. */
static bool may_match(const Rule *rule, char first, char final) {
    const Glob *glob = rule->absolute.body ? &rule->absolute : &rule->glob;
    return (!glob->first || glob->first == first) && (!glob->final || glob->final == final);
}

static bool rule_matches(const Rules *rules, const Rule *rule, Candidate candidate,
                         const char *name) {
    if (rule->absolute.body && !glob_matches_name(rule->absolute.last, name))
        return false;
    return (starts_here(rules, rule, candidate.top) &&
            glob_matches(&rule->glob, candidate.path, candidate.folder)) ||
           (rule->absolute.body &&
            glob_matches(&rule->absolute, path_join(candidate.top, candidate.path) + 1,
                         candidate.folder));
}

/* "!" makes an exception only to the patterns before it in its own file, or among the flags:
 * otherwise a project that is not trusted could lift the user's masks. */
static Bytes source_of(const Rule *rule) {
    const char *origin = rule->origin, *line = strrchr(origin, ':');
    return bytes_at(origin, line ? (size_t)(line - origin) : strlen(origin));
}

const Rule *rules_match(const Rules *rules, RuleList list, Candidate candidate) {
    TRY(list.count);
    const char *name = path_name(candidate.path), *final = name[0] ? strchr(name, '\0') - 1 : name;
    const Rule *exception = NULL;
    for (size_t i = list.count; i-- > 0;) {
        const Rule *rule = &list.at[i];
        if (!may_match(rule, name[0], *final) ||
            (exception && bytes_equal(source_of(exception), source_of(rule))) ||
            !rule_matches(rules, rule, candidate, name))
            continue;
        if (!rule->glob.negated)
            return rule;
        exception = rule;
    }
    return NULL;
}

const Rule *rules_cover(const Rules *rules, RuleList list, Candidate candidate) {
    const Rule *rule = NULL;
    for (; list.count && candidate.path[0] && !rule; candidate.path = path_parent(candidate.path)) {
        rule = rules_match(rules, list, candidate);
        candidate.folder = true;
    }
    return rule;
}

static bool reaches_below(const Rules *rules, const Rule *rule, Candidate folder) {
    return !rule->glob.negated &&
           ((starts_here(rules, rule, folder.top) &&
             glob_reaches_below(&rule->glob, folder.path)) ||
            (rule->absolute.body &&
             glob_reaches_below(&rule->absolute, path_join(folder.top, folder.path) + 1)));
}

bool rules_reach_below(const Rules *rules, Candidate folder) {
    const RuleList lists[] = {rules->masks, rules->denies, rules->guards};
    for (size_t i = 0; i < COUNT(lists); i++)
        for (size_t n = lists[i].count; n-- > 0 && !lists[i].at[n].built_in;)
            if (reaches_below(rules, &lists[i].at[n], folder))
                return true;
    return false;
}

bool rules_lead_through(const Rules *rules, Candidate link) {
    EACH (rule, rules->guards)
        if (rule->absolute.body
                ? !strstr(rule->absolute.body, "**") && reaches_below(rules, rule, link)
                : text_after(rule->glob.body, text_format("**/%s/", path_name(link.path))) != NULL)
            return true;
    return false;
}

bool rules_know_name(const Rules *rules, const char *name) {
    const RuleList lists[] = {rules->masks, rules->denies, rules->guards};
    for (size_t i = 0; i < COUNT(lists); i++)
        EACH (rule, lists[i])
            if (!rule->glob.negated && glob_matches_name(rule->glob.last, name))
                return true;
    return text_is(name, ".git") || text_among(name, GIT_CONTROL_NAMES);
}

/* Only at the top are "refs" and "logs" surely git's own: a submodule can have either name. */
bool rules_is_git_control(const char *in_git) {
    Texts parts = text_split(in_git, '/');
    TRY(parts.count && !text_among(parts.at[0], "refs logs") && !text_ends_with(in_git, ".sample"));
    EACH (part, parts)
        if (text_among(*part, GIT_CONTROL_NAMES))
            return true;
    return false;
}

bool rules_guard(const Rules *rules, const char *path) {
    Candidate candidate = {rules->workspace, path, false};
    if (rules_cover(rules, rules->unguards, candidate))
        return false;
    for (const char *below = ""; candidate.path[0]; candidate.path = path_parent(candidate.path)) {
        if (rules_match(rules, rules->guards, candidate) &&
            !texts_have(rules_passed_in(candidate.path), below))
            return true;
        below = path_name(candidate.path);
        candidate.folder = true;
    }
    const char *git = strstr(text_format("/%s", path), "/.git/");
    return git ? rules_is_git_control(text_after(git, "/.git/")) : text_is(path_name(path), ".git");
}

Texts rules_passed_in(const char *path) {
    const char *name = path_name(path);
    return text_is(name, "hooks") ? TEXTS("*.sample")
           : text_among(name, ".claude .codex .gemini .cursor .opencode")
               ? TEXTS("worktrees", "plans")
               : (Texts){0};
}

bool rules_passes(const char *folder, const char *rest) {
    Texts passed = rules_passed_in(folder);
    EACH (pattern, passed)
        if (glob_matches_name(*pattern, rest))
            return true;
    return false;
}

bool rules_is_dependency_folder(const char *name) {
    return text_among(name, dependency_folders);
}
