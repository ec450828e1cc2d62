#include "unit.h"

#include "format/toml.h"

static const Toml *parse(const char *text) {
    return toml_parse(bytes_of(text), "f");
}

TEST(values_keep_their_order_and_line) {
    const Toml *root =
        parse("\xef\xbb\xbfz = 0x10\r\n[a]\r\nlist = [\r\n'x', # c\r\n\r\ntrue]\r\n");
    assert_non_null(root);
    assert_string_equal(toml_inline(root), "{ z = 0x10, a = { list = [\"x\", true] } }");
    assert_int_equal(toml_get(root, "z")->integer, 16);
    const Toml *list = toml_get(toml_get(root, "a"), "list");
    assert_int_equal(list->line, 3);
    assert_int_equal(list->members.at[1]->line, 6);
    assert_null(toml_get(list, ""));
    assert_null(toml_get(NULL, "a"));
    assert_null(toml_get(parse("\"a\\u0000\" = 1"), "a"));
}

TEST(messages_name_the_line_and_the_mend) {
    const char *rows[][3] = {
        {"\na = \"C:\\Users\\me\"", "f:2: ", "single quotes"},
        {"a = [“x”]", "f:1: ", "straight quotes"},
        {"a = \"x”", "f:1: ", "curly quote"},
        {"a = [example.com]", "f:1: ", "as in \"example.com\""},
        {"a = 8G", "f:1: ", "as in \"8G\""},
        {"a = True", "f:1: ", "write true"},
        {"\xff\xfe", "f:1: ", "UTF-16"},
        {"\n\n# \xe9", "f:3: ", "UTF-8"},
        {"a = 1\n\na = 2", "f:3: ", "a is already defined on line 1"},
        {"[t]\n[t]", "f:2: ", "t is already defined on line 1"},
        {"a = [1,\n2\nb = 3", "f:3: ", "starts on line 1"},
        {"a = '''\n\n", "f:1: ", "not closed"},
        {"a\xc2\xa0= 1", "f:1: ", "U+00A0"},
        {"a = 9223372036854775808", "f:1: ", "64 bits"},
    };
    for (size_t i = 0; i < COUNT(rows); i++) {
        assert_for(rows[i][0], !parse(rows[i][0]));
        assert_error_has(rows[i][1]);
        assert_error_has(rows[i][2]);
    }
}

static Texts nested(size_t depth) {
    return TEXTS(text_format("a = %s%s", repeated("[", depth), repeated("]", depth)),
                 text_format("a = %s1%s", repeated("{a=", depth), repeated("}", depth)),
                 text_format("%sa = 1", repeated("a.", depth)),
                 text_format("[%sa]", repeated("a.", depth - 1)),
                 text_format("[[%sa]]", repeated("a.", depth - 2)),
                 text_format("[a.a]\n%sa = []", repeated("a.", depth - 3)));
}

TEST(every_kind_of_nesting_has_the_limit) {
    Texts deepest = nested(TOML_DEPTH_MAX), deeper = nested(TOML_DEPTH_MAX + 1),
          huge = nested(100000);
    for (size_t i = 0; i < deepest.count; i++) {
        assert_for(deepest.at[i], parse(deepest.at[i]));
        assert_for(deeper.at[i], !parse(deeper.at[i]) && !parse(huge.at[i]));
        assert_error_has("64 levels");
    }
}

TEST(the_largest_file_is_read_and_a_larger_one_refused) {
    POOL_SCOPE;
    AUTO_BUFFER Buffer text = {0};
    for (size_t i = 0; i < TOML_SIZE_MAX / 8; i++)
        buffer_format(&text, "%05zx=1\n", i);
    const Toml *root = toml_parse(buffer_bytes(&text), "f");
    assert_true(root && root->members.count == TOML_SIZE_MAX / 8);
    buffer_add_byte(&text, '\n');
    assert_null(toml_parse(buffer_bytes(&text), "f"));
    assert_error_has("1 MiB");
}

TEST(quoting_hides_nothing) {
    assert_string_equal(toml_quote("箱\"\\\n\033\xc2\x9b\xe2\x80\x8b"),
                        "\"箱\\\"\\\\\\n\\u001B\\u009B\\u200B\"");
}

RUN(CASE(values_keep_their_order_and_line), CASE(messages_name_the_line_and_the_mend),
    CASE(every_kind_of_nesting_has_the_limit),
    CASE(the_largest_file_is_read_and_a_larger_one_refused), CASE(quoting_hides_nothing))
