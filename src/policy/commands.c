#include "policy/commands.h"

#include <fnmatch.h>
#include <string.h>

#include "base/path.h"

bool commands_have_rules(const Policy *policy) {
    return policy->of[COMMANDS_DENY].count || policy->of[COMMANDS_ASK].count ||
           policy->of[COMMANDS_ALLOW].count;
}

static bool is_option(const char *word) {
    return (word[0] == '-' || word[0] == '+') && word[1];
}

static bool is_cluster(const char *word) {
    return word[0] == '-' && word[1] != '-';
}

static bool has_letter(Texts arguments, char letter) {
    EACH (argument, arguments)
        if (is_cluster(*argument) && strchr(*argument, letter))
            return true;
    return false;
}

/* Wherever it stands; "-rf" is also "-fr" and "-r -f". */
static bool has_option(Texts arguments, const char *option) {
    EACH (argument, arguments)
        if (fnmatch(option, *argument, 0) == 0 || text_after(*argument, text_format("%s=", option)))
            return true;
    TRY(is_cluster(option) && strlen(option) <= 4);
    for (const char *letter = option + 1; *letter; letter++)
        TRY(has_letter(arguments, *letter));
    return true;
}

/* The rule's words must be the first operands. A word after an option may be that option's value,
 * so it can be skipped; for a rule that allows, it also cannot count. */
static bool has_words(Texts rule, Texts arguments, bool allows) {
    size_t next = 0;
    for (size_t i = 1; i < rule.count; i++) {
        if (is_option(rule.at[i])) {
            TRY(has_option(arguments, rule.at[i]));
            continue;
        }
        for (bool found = false; !found; next++) {
            TRY(next < arguments.count);
            const char *word = arguments.at[next], *before = next ? arguments.at[next - 1] : "";
            bool may_be_value = is_option(before) && !strchr(before, '=');
            found = !is_option(word) && !(allows && may_be_value && !texts_have(rule, before)) &&
                    fnmatch(rule.at[i], word, 0) == 0;
            TRY(found || is_option(word) || may_be_value);
        }
    }
    return true;
}

static const Item *find_rule(Items rules, Texts names, Texts arguments, bool allows) {
    EACH (rule, rules) {
        Texts words = text_split(rule->text, ' ');
        EACH (name, names)
            if (fnmatch(path_name(words.at[0]), *name, 0) == 0 &&
                has_words(words, arguments, allows))
                return rule;
    }
    return NULL;
}

static Texts from(Texts words, size_t first) {
    return (Texts){words.at + first, words.count - first};
}

static bool is_interpreter(const char *name) {
    return text_among(name, "node sh bash dash zsh perl ruby busybox") ||
           text_after(name, "python") || text_after(name, "ld-linux");
}

/* What follows is a program's text, and not its name. */
static bool takes_code(const char *interpreter, const char *option) {
    return is_cluster(option) &&
           strchr(option, text_among(interpreter, "node perl ruby") ? 'e' : 'c');
}

/* Also as "node /usr/bin/npm publish", "python -m pip install" and "git-push". */
static const Item *find_in_any_form(Items rules, Texts names, Texts arguments) {
    const Item *rule = find_rule(rules, names, arguments, false);
    EACH (name, names) {
        size_t script = 0;
        while (script < arguments.count && is_option(arguments.at[script]))
            script = takes_code(*name, arguments.at[script]) ? arguments.count : script + 1;
        if (!rule && is_interpreter(*name) && script < arguments.count)
            rule = find_rule(rules, TEXTS(path_name(arguments.at[script])),
                             from(arguments, script + 1), false);
        if (!rule && text_after(*name, "git-")) {
            Texts all = TEXTS(text_after(*name, "git-"));
            EACH (argument, arguments)
                PUSH(&all, *argument);
            rule = find_rule(rules, TEXTS("git"), all, false);
        }
    }
    return rule;
}

Verdict commands_judge(const Policy *policy, Texts names, Texts arguments, bool exempt) {
    const Item *rule = find_in_any_form(policy->of[COMMANDS_DENY], names, arguments);
    if (rule)
        return (Verdict){REFUSED_BY_RULE,
                         text_format("the rule \"%s\" (%s) denies it", rule->text, rule->origin)};
    if ((rule = find_in_any_form(policy->of[COMMANDS_ASK], names, arguments)))
        return (Verdict){NEEDS_APPROVAL,
                         text_format("the rule \"%s\" (%s) needs the user's approval", rule->text,
                                     rule->origin)};
    if (policy->of[COMMANDS_ALLOW].count && !exempt &&
        !find_rule(policy->of[COMMANDS_ALLOW], names, arguments, true))
        return (Verdict){NEEDS_APPROVAL,
                         "commands.allow does not list it, so it needs the user's approval"};
    return (Verdict){ALLOWED, ""};
}
