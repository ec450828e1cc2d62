#include "unit.h"

#include "format/base64.h"

TEST(the_vectors_of_the_standard) {
    const char *encoded[] = {"", "Zg==", "Zm8=", "Zm9v", "Zm9vYg==", "Zm9vYmE=", "Zm9vYmFy"};
    for (size_t i = 0; i < COUNT(encoded); i++) {
        AUTO_BUFFER Buffer out = {0};
        const char *plain = bytes_text(bytes_at("foobar", i));
        assert_string_equal(base64_encode(bytes_of(plain)), encoded[i]);
        assert_true(base64_decode(bytes_of(encoded[i]), &out));
        assert_true(base64_decode(bytes_at(encoded[i], strcspn(encoded[i], "=")), &out));
        assert_string_equal(buffer_text(&out), repeated(plain, 2));
    }
}

TEST(bad_text_appends_nothing) {
    AUTO_BUFFER Buffer out = {0};
    Texts bad = TEXTS("Z", "Zg=", "Z===", "====", "Zg==Zg==", "Zm9v?A", "Zm9v\nA", "-_-_");
    EACH (text, bad)
        assert_for(*text, !base64_decode(bytes_of(*text), &out) && out.size == 0);
    assert_false(base64_decode(LITERAL("Zm9\0"), &out));
}

RUN(CASE(the_vectors_of_the_standard), CASE(bad_text_appends_nothing))
