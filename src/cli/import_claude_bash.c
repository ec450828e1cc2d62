/* Claude Code's Bash rules match a command's text, and hako's a program's arguments. A rule keeps
 * only the words at its start that are the same in both: a shorter rule covers more. */
#include <string.h>

#include "cli/import.h"

#define LOWER "abcdefghijklmnopqrstuvwxyz"
#define LETTERS LOWER "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define DIGITS "0123456789"

enum { CLUSTER_MAX = 4, MIXED_MIN = 8, NAME_MAX_SIZE = 24 };

static const char shell_words[] =
    ". alias bg builtin case cd command declare disown echo eval exec "
    "exit export fg for history if kill printf pwd read set shopt "
    "source test time trap type ulimit umask unset until wait while";

static bool announces_secret(const char *word) {
    Texts signs = TEXTS("pass", "pwd", "token", "secret", "key", "auth", "login", "user", "bearer");
    EACH (sign, signs)
        if (strstr(text_lower(word), *sign))
            return true;
    return text_among(word, "-p -P -u -U -a -w -k -b -H");
}

/* `before` is the word before it. */
static bool may_be_secret(const char *word, const char *before) {
    size_t size = strcspn(word, "*");
    if (word[0] == '-' && word[1] != '-') /* a value may follow the letter at once */
        return (size > 2 && strchr("pP", word[1])) ||
               (size > CLUSTER_MAX && !text_only(word, LOWER "-*"));
    if (word[0] == '-')
        return !text_only(word, LOWER "-*");
    if (announces_secret(before))
        return true;
    bool mixed =
        strpbrk(word, DIGITS) || (strpbrk(word, LOWER) && !text_only(word + 1, LOWER "-_.:/*"));
    return !strchr("./", word[0]) && (size > NAME_MAX_SIZE || (size >= MIXED_MIN && mixed));
}

static Texts plain_start(Texts words) {
    Texts kept = {0};
    EACH (word, words) {
        /* A star also stands for spaces, so nothing after it has a fixed place. */
        size_t size = strcspn(*word, "*");
        const char *stem = bytes_text(bytes_at(*word, size));
        if (!size || !text_only(stem, LETTERS DIGITS "-_.,:/+") ||
            (kept.count ? may_be_secret(*word, word[-1]) : text_ends_with(stem, "/")))
            break;
        PUSH(&kept, (*word)[size] ? text_format("%s*", stem) : stem);
        if ((*word)[size])
            break;
    }
    return kept;
}

bool import_claude_bash(Import *import, SettingId id, const char *specifier, Field from) {
    size_t tail = text_ends_with(specifier, ":*") || text_ends_with(specifier, " *") ? 2 : 0;
    Texts words = text_split(bytes_text(bytes_at(specifier, strlen(specifier) - tail)), ' '),
          kept = plain_start(words);
    TRY(kept.count);
    if (strchr(kept.at[0], ':')) {
        import_gap(import, from, "it is about a parameter of Claude Code's tool");
        return true;
    }
    const char *rule = text_join(kept, " ");
    TRY(import_add(import, id, rule, NULL, from));
    if (!text_is(rule, text_join(words, " ")))
        import_note(import, from, text_format("widened to \"%s\"", rule));
    if (text_among(kept.at[0], shell_words))
        import_gap(import, from,
                   text_format("a shell runs \"%s\" without starting a program", kept.at[0]));
    return true;
}
