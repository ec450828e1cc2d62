/* Classes of ASCII characters, whatever the locale. Private to src/format. */
#pragma once

#include <stdbool.h>
#include <string.h>

static inline bool is_digit(int c) {
    return c >= '0' && c <= '9';
}

static inline bool is_letter(int c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

static inline bool is_one_of(int c, const char *set) {
    return c > 0 && c < 0x80 && strchr(set, c);
}

/* Of a hexadecimal digit; 16 for anything else. */
static inline unsigned digit_value(int c) {
    if (is_digit(c))
        return (unsigned)(c - '0');
    return is_one_of(c, "abcdefABCDEF") ? (unsigned)((c | 0x20) - 'a' + 10) : 16;
}
