#include "format/dotenv.h"

#include "format/ascii.h"
#include "format/dotenv_plain.h"

#define QUOTES "\"'`"
#define LOWER "abcdefghijklmnopqrstuvwxyz"
#define UPPER "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define DIGITS "0123456789"

/* PowerShell writes UTF-16. */
static Bytes as_utf8(Bytes content) {
    bool little = take_prefix(&content, "\xff\xfe");
    if (!little && !take_prefix(&content, "\xfe\xff"))
        return content;
    AUTO_BUFFER Buffer out = {0};
    for (uint32_t unit, high = 0; take_number(&content, 2, &unit);) {
        unit = little ? (unit >> 8 | unit << 8) & 0xffff : unit;
        if (unit >> 10 == 0x36)
            high = unit & 0x3ff;
        else
            buffer_add_utf8(&out,
                            unit >> 10 == 0x37 ? 0x10000 + (high << 10 | (unit & 0x3ff)) : unit);
    }
    return bytes_at(buffer_text(&out), out.size);
}

/* Files that were joined have a byte order mark in the middle. */
static const char *with_newlines(Bytes content) {
    AUTO_BUFFER Buffer out = {0};
    for (uint32_t byte; content.size;)
        if (take_prefix(&content, "\r\n") || take_prefix(&content, "\r") ||
            take_prefix(&content, "\xc2\x85") || take_prefix(&content, "\xe2\x80\xa8") ||
            take_prefix(&content, "\xe2\x80\xa9"))
            buffer_add_byte(&out, '\n');
        else if (!take_prefix(&content, "\xef\xbb\xbf") && take_number(&content, 1, &byte))
            buffer_add_byte(&out, byte ? (uint8_t)byte : '?');
    return buffer_text(&out);
}

static const char *line_end(const char *text) {
    return strchrnul(text, '\n');
}

static const char *between(const char *start, const char *end) {
    return bytes_text(bytes_trim(bytes_at(start, (size_t)(end - start))));
}

/* Reads what follows the '=', and gives the end of its last line: quotes may hold several. */
static const char *read_value(const char *text, DotenvVariable *out) {
    const char *start = text + strspn(text, " \t"), *end = start, *closing = NULL;
    if (is_one_of(*start, QUOTES)) {
        for (end++; *end && *end != *start; end++)
            end += *end == '\\' && end[1];
        closing = *end ? end++ : NULL;
    }
    while (!strchr("\n", *end) &&
           !(*end == '#' && (is_one_of(end[-1], " \t") || end - 1 == closing)))
        end++;
    out->value = out->spelling = between(start, end);
    if (closing && !between(closing + 1, end)[0])
        out->value = bytes_text(bytes_at(start + 1, (size_t)(closing - start - 1)));
    return line_end(end);
}

/* The last line of a key in base64 or base32 ends in '=' too, and must not pass for a name. */
static bool is_name(const char *name, const char *after) {
    TRY(name[0] && strlen(name) <= 64 && !is_digit(name[0]) && after[0] != '=' &&
        text_only(name, LOWER UPPER DIGITS "_.-"));
    const char *rest = after + strspn(after, " \t" QUOTES);
    bool empty_quotes = is_one_of(after[0], QUOTES) && after[1] == after[0];
    if (empty_quotes || !strchr("\n#\\,", *rest))
        return true;
    return !(strpbrk(name, LOWER) && strpbrk(name, UPPER)) &&
           (strchr(name, '_') || !strpbrk(name, DIGITS));
}

Dotenv dotenv_parse(Bytes content) {
    Dotenv variables = {0};
    for (const char *at = with_newlines(as_utf8(content)); *at; at += *at == '\n') {
        const char *sign = at + strcspn(at, "=\n"), *name = between(at, sign);
        const char *rest = text_after(name, "export");
        DotenvVariable variable = {name, .exported = rest && is_one_of(*rest, " \t")};
        if (variable.exported)
            variable.name = rest + strspn(rest, " \t");
        if (*sign != '=' || name[0] == '#') {
            at = line_end(sign);
            continue;
        }
        /* The lines of a value are skipped also if its name is odd. */
        bool named = is_name(variable.name, sign + 1);
        at = named || !strchr("\n", sign[1 + strspn(sign + 1, "=" QUOTES)])
                 ? read_value(sign + 1, &variable)
                 : line_end(sign);
        if (named) {
            variable.plain = dotenv_is_plain(variable.name, variable.value);
            PUSH(&variables, variable);
        }
    }
    return variables;
}

/* The setting may be commented out. */
static bool is_plain_line(Bytes line) {
    POOL_SCOPE;
    ignore(take_prefix(&line, "#"));
    Dotenv variables = dotenv_parse(line = bytes_trim(line));
    const DotenvVariable *one = variables.count == 1 ? variables.at : NULL;
    return !line.size || (one && one->plain &&
                          bytes_is(line, text_format("%s%s=%s", one->exported ? "export " : "",
                                                     one->name, one->spelling)));
}

static bool take_other_line(Bytes *rest, Bytes *out) {
    while (take_field(rest, '\n', out)) {
        out->size -= out->size && out->data[out->size - 1] == '\r';
        if (!is_plain_line(*out = bytes_trim(*out)))
            return true;
    }
    return false;
}

bool dotenv_edit_is_plain(Bytes before, Bytes after) {
    enum { REMOVED_MAX = 8 };
    size_t removed = 0;
    for (Bytes line, earlier; take_other_line(&after, &line);)
        do
            TRY(take_other_line(&before, &earlier) && removed <= REMOVED_MAX);
        while (!bytes_equal(line, earlier) && ++removed);
    return true;
}
