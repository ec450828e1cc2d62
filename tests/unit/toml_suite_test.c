/* The TOML 1.0 cases of github.com/toml-lang/toml-test, where they lie beside the source tree. */
#include "unit.h"

#include <jansson.h>
#include <math.h>

#include "base/path.h"
#include "format/toml.h"

#define SUITE SOURCE_ROOT "/../shared/toml-test"

static bool same_float(const char *written, const char *expected) {
    double a = strtod(text_join(text_split(written, '_'), ""), NULL), b = strtod(expected, NULL);
    return isnan(a) ? isnan(b) : a == b;
}

/* With a 't' before the time, and no zeros at the end of a fraction. */
static const char *plain_datetime(const char *written) {
    char *text = text_lower(text_join(text_split(written, ' '), "t")), *dot = strchr(text, '.');
    if (!dot)
        return text;
    size_t size = strspn(dot, ".0123456789");
    const char *zone = dot + size;
    while (dot[size - 1] == '0')
        size--;
    return text_format("%.*s%s", (int)((size_t)(dot - text) + size), text, zone);
}

static bool same_scalar(const Toml *value, const char *type, const json_t *expected) {
    const char *text = json_string_value(expected);
    TRY(type && text);
    switch (value->type) {
    case TOML_STRING:
        return text_is(type, "string") &&
               bytes_equal(value->text, bytes_at(text, json_string_length(expected)));
    case TOML_INTEGER:
        return text_is(type, "integer") && value->integer == strtoll(text, NULL, 10);
    case TOML_FLOAT:
        return text_is(type, "float") && same_float(bytes_text(value->text), text);
    case TOML_BOOLEAN:
        return text_is(type, "bool") && value->integer == text_is(text, "true");
    default:
        return text_among(type, "datetime datetime-local date-local time-local") &&
               text_is(plain_datetime(bytes_text(value->text)), plain_datetime(text));
    }
}

/* jansson reads no NUL in a key, so on both sides it is spelled <NUL> there. */
static const char *replaced(Bytes text, Bytes nul) {
    AUTO_BUFFER Buffer out = {0};
    while (text.size) {
        if (take_prefix(&text, "\\\\")) {
            buffer_add_text(&out, "\\\\");
            continue;
        }
        bool found = text.size >= nul.size && memcmp(text.data, nul.data, nul.size) == 0;
        buffer_add(&out, found ? bytes_of("<NUL>") : bytes_at(text.data, 1));
        text = bytes_after(text, found ? nul.size : 1);
    }
    return buffer_text(&out);
}

static bool same(const Toml *value, const json_t *expected) {
    bool table = value->type == TOML_TABLE;
    if (!table && value->type != TOML_ARRAY)
        return same_scalar(value, json_string_value(json_object_get(expected, "type")),
                           json_object_get(expected, "value"));
    TRY(table ? json_is_object(expected) : json_is_array(expected));
    TRY(value->members.count == (table ? json_object_size(expected) : json_array_size(expected)));
    for (size_t i = 0; i < value->members.count; i++) {
        const Toml *member = value->members.at[i];
        TRY(same(member, table ? json_object_get(expected, replaced(member->key, LITERAL("\0")))
                               : json_array_get(expected, i)));
    }
    return true;
}

static json_t *load_expected(const char *toml_path) {
    const char *path = text_format("%.*sjson", (int)strlen(toml_path) - 4, toml_path);
    json_t *json = json_load_file(path, JSON_ALLOW_NUL, NULL);
    return json ? json
                : json_loads(replaced(bytes_of(file_text(AT_FDCWD, path)), bytes_of("\\u0000")), 0,
                             NULL);
}

static size_t check_folder(const char *folder, bool valid) {
    POOL_SCOPE;
    size_t count = 0;
    Texts names = folder_names(folder);
    EACH (name, names) {
        const char *path = path_join(folder, *name);
        if (folder_exists(path))
            count += check_folder(path, valid);
        if (!text_ends_with(path, ".toml"))
            continue;
        Bytes text;
        assert_true(file_read(AT_FDCWD, path, TOML_SIZE_MAX, &text));
        const Toml *root = toml_parse(text, path);
        json_t *expected = valid ? load_expected(path) : NULL;
        assert_for(path, valid ? root && same(root, expected) : !root);
        json_decref(expected);
        count++;
    }
    return count;
}

TEST(valid_files_have_the_expected_values) {
    assert_true(check_folder(SUITE "/valid", true) > 100);
}

TEST(invalid_files_are_refused) {
    assert_true(check_folder(SUITE "/invalid", false) > 100);
}

int main(void) {
    if (!folder_exists(SUITE)) {
        puts("skipped: toml-test's cases are not in " SUITE);
        return EXIT_SKIPPED;
    }
    const struct CMUnitTest tests[] = {CASE(valid_files_have_the_expected_values),
                                       CASE(invalid_files_are_refused)};
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
