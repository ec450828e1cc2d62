#include "format/dotenv.h"

#include "format/ascii.h"
#include "format/host.h"

static bool is_made_of(Bytes text, bool letters, const char *also) {
    for (size_t i = 0; i < text.size; i++)
        TRY(is_digit(text.data[i]) || (letters && is_letter(text.data[i])) ||
            is_one_of(text.data[i], also));
    return true;
}

static bool names_a_secret(const char *name) {
    Texts words = text_split("pass secret token key pin pwd salt otp credential private", ' ');
    EACH (word, words)
        if (strcasestr(name, *word))
            return true;
    return false;
}

static bool is_harmless(const char *name, Bytes value) {
    const char *text = bytes_text(value);
    Url url;
    if (text_among(text_lower(text), "true false yes no on off") || !value.size)
        return true;
    TRY(!names_a_secret(name));
    if (value.size <= 9 && is_made_of(value, false, ".-"))
        return true;
    return is_made_of(value, true, ":/.-_[]") && url_parse(text, &url) &&
           strlen(url.target) <= 24 && text_among(url.host, "localhost 127.0.0.1 ::1 0.0.0.0");
}

/* A quoted value may run over several lines. */
static Bytes take_value(Bytes *rest) {
    Bytes value = *rest, line;
    while (rest->size && is_one_of(rest->data[0], " \t"))
        value = *rest = bytes_after(*rest, 1);
    if (rest->size && is_one_of(rest->data[0], "\"'`")) {
        size_t end = 1;
        while (end < rest->size && rest->data[end] != rest->data[0])
            end += rest->data[end] == '\\' ? 2 : 1;
        value = bytes_at(rest->data + 1, (end < rest->size ? end : rest->size) - 1);
        *rest = bytes_after(*rest, end);
        ignore(take_field(rest, '\n', &line));
        return value;
    }
    ignore(take_field(rest, '\n', &value));
    value.size -= value.size && value.data[value.size - 1] == '\r';
    const uint8_t *comment = value.size ? memmem(value.data, value.size, " #", 2) : NULL;
    return bytes_trim(comment ? bytes_at(value.data, (size_t)(comment - value.data)) : value);
}

/* A line of base64 ends in '=' too, and must not pass for a name. */
static bool is_name(Bytes name, Bytes after) {
    bool bare = !bytes_trim(after).size || is_one_of(after.data[0], "=\r"), lower = false;
    for (size_t i = 0; i < name.size; i++)
        lower |= name.data[i] >= 'a';
    return name.size && name.size <= 64 && !is_digit(name.data[0]) &&
           is_made_of(name, true, "_.-") && !(bare && lower);
}

const char *dotenv_redact(Bytes content) {
    AUTO_BUFFER Buffer out = {0};
    buffer_add_text(
        &out,
        "# hako, the sandbox, hides this file's secret values. The real file is intact and needs "
        "no repair; only the user can show it (--unmask).\n");
    ignore(take_prefix(&content, "\xef\xbb\xbf"));
    for (Bytes line, name; take_field(&content, '\n', &line);) {
        const uint8_t *end = content.data + content.size;
        if (!take_until(&line, '=', &name))
            continue;
        name = bytes_trim(name);
        bool exported = take_prefix(&name, "export ");
        if (!is_name(name = bytes_trim(name), line))
            continue;
        content = bytes_at(line.data, (size_t)(end - line.data));
        Bytes value = take_value(&content);
        buffer_format(&out, "%s%s=%s\n", exported ? "export " : "", bytes_text(name),
                      is_harmless(bytes_text(name), value) ? bytes_text(value) : HIDDEN_VALUE);
    }
    return buffer_text(&out);
}
