#include "unit.h"

#include "gateway/scrub.h"

#define SECRET "sk-abcabcXYZ12"
#define STAND_IN "sk-00000000000"

/* What comes out when the text goes in as two pieces and then `step` bytes at a time. */
static const char *scrubbed(const char *secret, const char *stand_in, const char *text,
                            size_t first, size_t step) {
    Scrubber scrubber = {0};
    AUTO_BUFFER Buffer out = {0};
    scrubber_add(&scrubber, "another-secret", "ANOTHER-SECRET");
    scrubber_add(&scrubber, secret, stand_in);
    Bytes rest = bytes_of(text), piece;
    for (size_t size = first; take_bytes(&rest, size, &piece); size = step)
        buffer_add(&out, scrubber_pass(&scrubber, piece, false));
    buffer_add(&out, scrubber_pass(&scrubber, rest, true));
    scrubber_free(&scrubber);
    return buffer_text(&out);
}

TEST(a_secret_is_replaced_wherever_the_stream_is_cut) {
    const char *text = SECRET SECRET " sk-abc" SECRET " sk-abcabcXYZ1 sk-abcab",
               *wanted = STAND_IN STAND_IN " sk-abc" STAND_IN " sk-abcabcXYZ1 sk-abcab";
    for (size_t first = 0; first <= strlen(text); first++)
        for (size_t step = 1; step < 20; step++)
            assert_string_equal(scrubbed(SECRET, STAND_IN, text, first, step), wanted);
}

TEST(at_most_two_bytes_of_a_secret_pass) {
    assert_string_equal(scrubbed("abcdefgh", "12345678", "<abcdefgh>", 1, 1), "<ab345678>");
    assert_string_equal(scrubbed("abcdefgh", "12345678", "<abcdefgh>", 4, 1), "<12345678>");
}

TEST(every_secret_is_replaced_and_no_length_changes) {
    assert_string_equal(scrubbed("abcdefgh", "123", "abcdefgh another-secret", 99, 1),
                        "123xxxxx ANOTHER-SECRET");
    assert_string_equal(scrubbed("abcdefgh", "1234567890", "abcdefgh.", 99, 1), "12345678.");
}

TEST(a_very_short_secret_is_left_alone) {
    assert_string_equal(scrubbed("hello", "12345", "hello", 99, 1), "hello");
}

TEST(ordinary_text_is_not_kept_back) {
    Scrubber scrubber = {0};
    scrubber_add(&scrubber, SECRET, STAND_IN);
    Texts pieces = TEXTS("data: one\n\n", "ends with s", "k-", "sk-abc, and on");
    EACH (piece, pieces)
        assert_bytes(scrubber_pass(&scrubber, bytes_of(*piece), false), *piece);
    assert_true(scrubber.window.size < 2 * strlen(SECRET));
    assert_string_equal(scrubber_text(&scrubber, "Bearer " SECRET), "Bearer " STAND_IN);
    scrubber_free(&scrubber);
}

RUN(CASE(a_secret_is_replaced_wherever_the_stream_is_cut), CASE(at_most_two_bytes_of_a_secret_pass),
    CASE(every_secret_is_replaced_and_no_length_changes), CASE(a_very_short_secret_is_left_alone),
    CASE(ordinary_text_is_not_kept_back))
