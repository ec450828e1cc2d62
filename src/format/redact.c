#include "format/redact.h"

#include <string.h>

enum { SHORTEST_SECRET = 8 };
#define SPACES " \t\r\n"
#define QUOTES "\"'"

/* In any case of letters, since a host's name is logged in lower case. */
static const char *without(const char *text, const char *secret) {
    AUTO_BUFFER Buffer out = {0};
    for (const char *found; strlen(secret) >= SHORTEST_SECRET && (found = strcasestr(text, secret));
         text = found + strlen(secret)) {
        buffer_add(&out, bytes_at(text, (size_t)(found - text)));
        buffer_add_text(&out, "...");
    }
    return out.size ? text_format("%s%s", buffer_text(&out), text) : text;
}

static void add_query(Buffer *out, Bytes query) {
    Bytes pair, name;
    for (const char *lead = "?"; take_field(&query, '&', &pair); lead = "&")
        buffer_format(out, "%s%s...", lead,
                      take_until(&pair, '=', &name) ? text_format("%s=", bytes_text(name)) : "");
}

/* A value may hold quotes and spaces, so a query lasts as long as a shell's word would. */
static size_t query_size(const char *query, char quote) {
    size_t size = 0;
    for (; query[size] && (quote || !strchr(SPACES, query[size])); size++)
        if (query[size] == quote)
            quote = 0;
        else if (!quote && strchr(QUOTES, query[size]))
            quote = query[size];
    return size;
}

/* Gives the end of what it took. `before` is the character before the word, or 0. */
static const char *add_word(Buffer *out, const char *word, char before) {
    size_t size = strcspn(word, SPACES QUOTES);
    const char *end = word + size, *host = memmem(word, size, "://", 3),
               *mark = memchr(word, '?', size);
    const char *login_end =
        host ? memrchr(host + 3, '@', strcspn(host + 3, "/?" SPACES QUOTES)) : NULL;
    if (login_end && (!mark || mark > login_end)) {
        buffer_format(out, "%.*s...", (int)(host + 3 - word), word);
        word = login_end;
    }
    bool query = mark && mark + 1 < end && (host || memchr(mark, '=', (size_t)(end - mark)));
    buffer_add(out, bytes_at(word, (size_t)((query ? mark : end) - word)));
    if (!query)
        return end;
    char quote = 0;
    if (strchr(QUOTES, before))
        quote = before;
    size = !before && host ? strlen(mark + 1) : query_size(mark + 1, quote);
    add_query(out, bytes_at(mark + 1, size));
    buffer_add(out, bytes_at(&quote, quote != 0));
    return mark + 1 + size;
}

const char *redact(const char *text, Texts secrets) {
    EACH (secret, secrets)
        text = without(text, *secret);
    if (!strpbrk(text, "?@"))
        return text;
    AUTO_BUFFER Buffer out = {0};
    char before = 0;
    for (const char *at = text; *at; before = at[-1]) {
        at = add_word(&out, at, before);
        size_t gap = strspn(at, SPACES QUOTES);
        buffer_add(&out, bytes_at(at, gap));
        at += gap;
    }
    return buffer_text(&out);
}
