#include "unit.h"

#include "format/dotenv.h"

static const char *shown(const char *content) {
    const char *text = dotenv_redact(bytes_of(content));
    assert_true(text[0] == '#');
    return strchr(text, '\n') + 1;
}

TEST(harmless_values_stay) {
    Texts lines = TEXTS("PORT=3000\n", "RATE=-0.5\n", "USE_TOKEN=False\n", "EMPTY=\n",
                        "export URL=http://localhost:3000/api\n", "URL=redis://127.0.0.1:6379\n");
    EACH (line, lines)
        assert_string_equal(shown(*line), *line);
    assert_string_equal(shown("\xef\xbb\xbf A = \"1\" # one\r\nB=2 # two\r\nC=3"),
                        "A=1\nB=2\nC=3\n");
}

TEST(other_values_are_hidden) {
    Texts values = TEXTS("word", "4111111111111111", "http://example.com", "http://a:b@localhost",
                         "http://localhost/?k=v", "http://localhost.example.com",
                         "http://localhost/0123456789abcdef0123456789abcdef", "'a\nB=c'",
                         "\"a\\\"\nB=c\"", "\"never closed\nB=c");
    EACH (value, values)
        assert_for(*value, text_is(shown(text_format("A=%s\n", *value)), "A=" HIDDEN_VALUE "\n"));
    assert_string_equal(shown("DB_PASSWORD=1234"), "DB_PASSWORD=" HIDDEN_VALUE "\n");
}

TEST(what_is_no_setting_is_left_out) {
    assert_string_equal(shown("# OLD=secret\nsecret\nMIIEvQIBADAN==\nc2VjcmV0cw=\n\x1b=1\n"), "");
}

RUN(CASE(harmless_values_stay), CASE(other_values_are_hidden), CASE(what_is_no_setting_is_left_out))
