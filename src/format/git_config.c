#include "format/git_config.h"

#include "format/ascii.h"

enum { END = -1 };

/* CRLF reads as LF. */
static int next(Bytes *text) {
    uint32_t c;
    if (take_prefix(text, "\r\n"))
        return '\n';
    return take_number(text, 1, &c) ? (int)c : END;
}

static int peek(Bytes text) {
    return next(&text);
}

static void skip_blanks(Bytes *text) {
    while (is_one_of(peek(*text), " \t"))
        next(text);
}

static void skip_line(Bytes *text) {
    while (peek(*text) != END && next(text) != '\n')
        continue;
}

static const char *take_word(Bytes *text, const char *also) {
    size_t size = 0;
    Bytes word;
    while (size < text->size && (is_letter(text->data[size]) || is_digit(text->data[size]) ||
                                 is_one_of(text->data[size], also)))
        size++;
    return size && take_bytes(text, size, &word) ? text_lower(bytes_text(word)) : NULL;
}

static bool read_header(Bytes *text, GitSetting *setting) {
    TRY(setting->section = take_word(text, "-"));
    setting->subsection = NULL;
    if (take_prefix(text, "."))
        return (setting->subsection = take_word(text, "-.")) && take_prefix(text, "]");
    if (take_prefix(text, "]"))
        return true;
    TRY(is_one_of(peek(*text), " \t"));
    skip_blanks(text);
    TRY(take_prefix(text, "\""));
    AUTO_BUFFER Buffer name = {0};
    for (int c; (c = next(text)) != '"';) {
        c = c == '\\' ? next(text) : c;
        TRY(c != END && c != '\n');
        buffer_add_byte(&name, (uint8_t)c);
    }
    setting->subsection = buffer_text(&name);
    return take_prefix(text, "]");
}

static const char *read_value(Bytes *text) {
    AUTO_BUFFER Buffer value = {0};
    size_t kept = 0; /* without the blanks at its end */
    bool quoted = false;
    for (int c; (c = peek(*text)) != END && c != '\n' && (quoted || !is_one_of(c, "#;"));) {
        next(text);
        bool blank = !quoted && is_one_of(c, " \t");
        if (blank && !value.size) /* also after "" or a continued line, as in git */
            continue;
        if (c == '"') {
            quoted = !quoted;
        } else if (c != '\\') {
            buffer_add_byte(&value, (uint8_t)c);
        } else if ((c = next(text)) != '\n') {
            TRY(is_one_of(c, "ntb\\\""));
            buffer_add_byte(&value, (uint8_t)(c == 'n'   ? '\n'
                                              : c == 't' ? '\t'
                                              : c == 'b' ? '\b'
                                                         : c));
        }
        kept = blank ? kept : value.size;
    }
    value.size = kept;
    return quoted ? NULL : buffer_text(&value);
}

static bool read_item(Bytes *text, GitSetting *setting, GitConfig *config) {
    if (is_one_of(peek(*text), " \t\n"))
        return next(text);
    if (is_one_of(peek(*text), "#;"))
        return skip_line(text), true;
    if (take_prefix(text, "["))
        return read_header(text, setting);
    TRY(setting->section && is_letter(peek(*text)) && (setting->name = take_word(text, "-")));
    skip_blanks(text);
    setting->value = NULL;
    TRY(take_prefix(text, "=") ? (setting->value = read_value(text)) != NULL
                               : peek(*text) == END || peek(*text) == '\n');
    PUSH(config, *setting);
    return true;
}

bool git_config_parse(Bytes text, GitConfig *out) {
    GitConfig config = {0};
    GitSetting setting = {0};
    for (Bytes rest = text; rest.size;)
        if (is_one_of(peek(rest), "\r\v\f") || next(&rest) == 0)
            return fail("it holds a control character");
    ignore(take_prefix(&text, "\xef\xbb\xbf"));
    while (text.size)
        if (!read_item(&text, &setting, &config))
            return fail("it is not in git's config format");
    *out = config;
    return true;
}

static void add_quoted(Buffer *out, const char *text) {
    buffer_add_byte(out, '"');
    for (; *text; text++) {
        if (is_one_of(*text, "\"\\\n"))
            buffer_add_byte(out, '\\');
        buffer_add_byte(out, (uint8_t)(*text == '\n' ? 'n' : *text));
    }
    buffer_add_byte(out, '"');
}

char *git_config_write(GitConfig config) {
    AUTO_BUFFER Buffer out = {0};
    EACH (setting, config) {
        if (setting == config.at || !text_is(setting[-1].section, setting->section) ||
            !text_is(setting[-1].subsection, setting->subsection)) {
            buffer_format(&out, "[%s%s", setting->section, setting->subsection ? " " : "");
            if (setting->subsection)
                add_quoted(&out, setting->subsection);
            buffer_add_text(&out, "]\n");
        }
        buffer_format(&out, "\t%s%s", setting->name, setting->value ? " = " : "");
        if (setting->value && strpbrk(setting->value, "\"\\\n\t #;"))
            add_quoted(&out, setting->value);
        else if (setting->value)
            buffer_add_text(&out, setting->value);
        buffer_add_byte(&out, '\n');
    }
    return buffer_text(&out);
}

const char *git_setting_key(const GitSetting *setting) {
    return setting->subsection
               ? text_format("%s.%s.%s", setting->section, setting->subsection, setting->name)
               : text_format("%s.%s", setting->section, setting->name);
}

const char *git_config_get(GitConfig config, const char *key) {
    const char *value = NULL;
    EACH (setting, config)
        if (text_after(key, setting->section) && text_is(git_setting_key(setting), key))
            value = setting->value ? setting->value : "true";
    return value;
}
