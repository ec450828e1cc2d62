#include "unit.h"

#include "format/url_path.h"

TEST(readings) {
    static const char *const rows[][5] = {
        /* target, sent, query, plain, widest */
        {"/", "/", "", "", ""},
        {"/a//b/./c/../", "/a/b/", "", "a/b", "a/b"},
        {"/../../a/%2E%2e/b/.", "/b/", "", "b", "b"},
        {"/a?b/../c", "/a", "?b/../c", "a", "a"},
        {"/%41%2Fb", "/%41%2Fb", "", "A%2fb", "a/b"},
        {"/%2541;v=1\\b%20", "/%2541;v=1\\b%20", "", "%41;v=1\\b ", "a/b"},
        {"/100%/%4", "/100%/%4", "", "100%/%4", "100%/%4"},
    };
    for (size_t i = 0; i < COUNT(rows); i++) {
        UrlPath path;
        assert_for(rows[i][0], url_path_parse(rows[i][0], &path));
        assert_string_equal(path.sent, rows[i][1]);
        assert_string_equal(path.query, rows[i][2]);
        assert_string_equal(path.plain, rows[i][3]);
        assert_string_equal(path.widest, rows[i][4]);
    }
}

TEST(ambiguous_paths_are_refused) {
    Texts targets = TEXTS("/a/..%2fb", "/a/..;/b", "/a\\..\\b", "/%252e%252e/b", "/a/..%20/b",
                          "/a%00", "/a%0a", "/a%250d", "/a#b");
    UrlPath path;
    EACH (target, targets)
        assert_for(*target, !url_path_parse(*target, &path));
}

TEST(an_encoded_wildcard_stays_literal) {
    assert_string_equal(url_path_pattern("/A%2F%2a*%5B%5c", false), "/A%2f\\**\\[\\\\");
    assert_string_equal(url_path_pattern("/A/%2F%2a*", true), "a/\\**");
}

RUN(CASE(readings), CASE(ambiguous_paths_are_refused), CASE(an_encoded_wildcard_stays_literal))
