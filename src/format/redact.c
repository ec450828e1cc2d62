#include "format/redact.h"

#include <string.h>

enum { SHORTEST_SECRET = 8 };
#define ENDS_URL " \t\r\n\"'"

static const char *without(const char *text, const char *secret) {
    AUTO_BUFFER Buffer out = {0};
    for (const char *found; strlen(secret) >= SHORTEST_SECRET && (found = strstr(text, secret));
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

static void add_word(Buffer *out, Bytes word) {
    const char *text = bytes_text(word), *host = strstr(text, "://"), *mark = strchr(text, '?');
    const char *login_end = host ? memrchr(host + 3, '@', strcspn(host + 3, "/?")) : NULL;
    if (login_end) {
        buffer_format(out, "%.*s...", (int)(host + 3 - text), text);
        text = login_end;
    }
    bool query = mark && mark >= text && mark[1] && (host || strchr(mark, '='));
    buffer_add(out, bytes_at(text, query ? (size_t)(mark - text) : strlen(text)));
    if (query)
        add_query(out, bytes_of(mark + 1));
}

const char *redact(const char *text, Texts secrets) {
    EACH (secret, secrets)
        text = without(text, *secret);
    if (!strpbrk(text, "?@"))
        return text;
    AUTO_BUFFER Buffer out = {0};
    while (*text) {
        size_t size = strcspn(text, ENDS_URL), gap = strspn(text + size, ENDS_URL);
        add_word(&out, bytes_at(text, size));
        buffer_add(&out, bytes_at(text + size, gap));
        text += size + gap;
    }
    return buffer_text(&out);
}
