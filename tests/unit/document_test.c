#include "unit.h"

#include <string.h>

#include "format/document.h"

static void assert_reads_as(const char *text, const char *name, const char *json) {
    AUTO_JSON json_t *document = document_parse(bytes_of(text), name),
                     *wanted = json_loads(json, 0, NULL);
    assert_true(json_equal(document, wanted));
    AUTO_JSON json_t *again = document_parse(bytes_of(document_write(document, name)), name);
    assert_true(json_equal(again, wanted));
}

TEST(json_may_have_comments_trailing_commas_and_a_byte_order_mark) {
    assert_reads_as("\xef\xbb\xbf{ // one\n\"a\": [1, /* two */ ], }", "a.json", "{\"a\": [1]}");
}

TEST(what_is_in_a_string_stays) {
    const char *text = "{\"a\": \"http://b/*c*/,]\", \"\\\"//\": \"\\\\\", \"\": \",}\"}";
    assert_reads_as(text, "a.json", text);
}

TEST(damaged_json_names_its_line_and_quotes_nothing) {
    Texts damaged = TEXTS("/*\n*/ {\"a\": decoy}", "\n\"decoy\\", "{\n/* decoy");
    EACH (text, damaged) {
        assert_null(document_parse(bytes_of(*text), "a.json"));
        assert_non_null(text_after(error_text(), "a.json:2: this is not JSON: "));
        assert_null(strstr(error_text(), "decoy"));
    }
    assert_null(document_parse(bytes_at("{}\0{}", 5), "a.json"));
    assert_null(document_parse(bytes_of("{"), "a.json"));
    assert_string_equal(error_text(), "a.json:1: this is not JSON: the file ends too early");
}

TEST(damaged_toml_names_its_line_and_cause_and_quotes_no_value) {
    const char *cases[][2] = {{"\na = QQQ", "put a string in quotes"},
                              {"\na = 1QQQ", "put a string in quotes"},
                              {"\na = \"x\" QQQ", "expected the end of the line"},
                              {"\na = \"\\QQQ\"", "not a valid escape"},
                              {"\na = \"QQQ", "not closed"},
                              {"a = 'QQQ'\na = 'QQQ'", "already defined on line 1"}};
    for (size_t i = 0; i < COUNT(cases); i++) {
        assert_null(document_parse(bytes_of(cases[i][0]), "a:1.toml"));
        assert_non_null(text_after(error_text(), "a:1.toml:2: this is not TOML: "));
        assert_non_null(strstr(error_text(), cases[i][1]));
        assert_null(strchr(error_text(), 'Q'));
    }
}

TEST(toml_keeps_its_types_and_its_odd_keys) {
    assert_reads_as(
        "a = 1.0\nb = [true, -2]\n[p.\"/x.y z\"]\n\"\" = '\\'\n[[t]]\nu.v = \"\\n\"\n[e]", "a.toml",
        "{\"a\": 1.0, \"b\": [true, -2], \"p\": {\"/x.y z\": {\"\": \"\\\\\"}},"
        "\"t\": [{\"u\": {\"v\": \"\\n\"}}], \"e\": {}}");
}

TEST(members_are_set_read_and_removed_by_path) {
    AUTO_JSON json_t *document = json_pack("{si}", "a", 1);
    document_set(document, "a.b.c", json_string("d"));
    assert_string_equal(document_text(document, "a.b.c"), "d");
    assert_ptr_equal(document_get(document, ""), document);
    assert_null(document_text(document, "a.b"));
    document_set(document, "a.b.c", NULL);
    document_set(document, "x.y", NULL);
    assert_null(document_get(document, "a.b.c"));
    assert_null(document_get(document, "x"));
}

RUN(CASE(json_may_have_comments_trailing_commas_and_a_byte_order_mark),
    CASE(what_is_in_a_string_stays), CASE(damaged_json_names_its_line_and_quotes_nothing),
    CASE(damaged_toml_names_its_line_and_cause_and_quotes_no_value),
    CASE(toml_keeps_its_types_and_its_odd_keys), CASE(members_are_set_read_and_removed_by_path))
