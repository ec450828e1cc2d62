#include "format/json.h"

#include <stdlib.h>

#include "format/base64.h"

json_t *json_text(const char *text) {
    if (!text)
        return json_null();
    AUTO_BUFFER Buffer valid = {0};
    for (Bytes cursor = bytes_of(text); cursor.size;) {
        uint32_t character;
        if (take_utf8(&cursor, &character)) {
            buffer_add_utf8(&valid, character);
        } else {
            buffer_format(&valid, "\\x%02x", cursor.data[0]);
            cursor = bytes_after(cursor, 1);
        }
    }
    return json_stringn((const char *)buffer_bytes(&valid).data, valid.size);
}

json_t *json_texts(Texts texts) {
    json_t *array = json_array();
    EACH (text, texts)
        json_array_append_new(array, json_text(*text));
    return array;
}

const char *json_member_text(const json_t *object, const char *key) {
    return json_string_value(json_object_get(object, key));
}

char *json_written(const json_t *value, bool indented) {
    AUTO_FREE char *text = json_dumps(value, JSON_ENSURE_ASCII | JSON_ENCODE_ANY |
                                                 (indented ? JSON_INDENT(2) : JSON_COMPACT));
    return text_copy(text ? text : "null");
}

void json_print(json_t *value) {
    puts(json_written(value, true));
    json_decref(value);
}

json_t *json_token_claims(const char *token) {
    Texts parts = text_split(token, '.');
    AUTO_BUFFER Buffer claims = {0};
    TRY(parts.count >= 2 && text_after(token, "eyJ"));
    char *digits = text_copy(parts.at[1]);
    for (char *c = digits; *c; c++)
        *c = (char)(*c == '-' ? '+' : *c == '_' ? '/' : *c);
    TRY(base64_decode(bytes_of(digits), &claims));
    return json_loads(buffer_text(&claims), 0, NULL);
}

int64_t json_moment(const json_t *number, int unit_ms) {
    double ms = json_number_value(number) * unit_ms;
    return ms < 0 ? 1 : ms < 0x1p62 ? (int64_t)ms : 0;
}

Texts json_to_texts(const json_t *array) {
    Texts texts = {0};
    for (size_t i = 0; json_is_string(json_array_get(array, i)); i++)
        PUSH(&texts, text_copy(json_string_value(json_array_get(array, i))));
    return texts;
}
