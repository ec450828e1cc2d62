#include "unit.h"

#include "format/redact.h"

TEST(queries_and_passwords) {
    static const char *const rows[][2] = {
        {"https://h/p?a=1&b=2", "https://h/p?a=...&b=..."},
        {"https://h/p?bare", "https://h/p?..."},
        {"https://h/?q=two words&r=\"x\"", "https://h/?q=...&r=..."},
        {"GET /p?a=1 on h", "GET /p?a=... on h"},
        {"curl 'http://h?q=two words' -o f", "curl 'http://h?q=...' -o f"},
        {"curl http://h?q=\"two words\" -o f", "curl http://h?q=... -o f"},
        {"curl 'http://h?q='value -o f", "curl 'http://h?q=...' -o f"},
        {"curl 'http://h?q=open", "curl 'http://h?q=...'"},
        {"https://me:p@ss@h/a@b", "https://...@h/a@b"},
        {"https://me:word@h?a=b@c", "https://...@h?a=..."},
        {"h?next=https://me:word@h", "h?next=..."},
        {"why? me@h ls a?.c https://h/? '' ", "why? me@h ls a?.c https://h/? '' "},
        {"", ""},
    };
    for (size_t i = 0; i < COUNT(rows); i++) {
        assert_string_equal(redact(rows[i][0], (Texts){0}), rows[i][1]);
        assert_string_equal(redact(rows[i][1], (Texts){0}), rows[i][1]);
    }
}

TEST(secrets) {
    Texts secrets = TEXTS("Dummy-Value", "short", "");
    assert_string_equal(redact("Dummy-ValueDummy-Value x", secrets), "...... x");
    assert_string_equal(redact("dummy-value.example.com", secrets), "....example.com");
    assert_string_equal(redact("a short Dummy-Val", secrets), "a short Dummy-Val");
}

RUN(CASE(queries_and_passwords), CASE(secrets))
