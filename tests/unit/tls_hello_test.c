#include "unit.h"

#include "format/tls_hello.h"

#define NAME "\0\0\0\x0e\0\x0c\0\0\x09X.Example"
#define ALPN "\0\x10\0\5\0\3\2h2"

static Bytes hello_with(Bytes extensions, size_t record_size, const char *after) {
    AUTO_BUFFER Buffer body = {0};
    AUTO_BUFFER Buffer message = {0};
    AUTO_BUFFER Buffer stream = {0};
    buffer_format(&body, "\3\3%s", repeated("r", 32));
    buffer_add(&body, LITERAL("\0\0\2\x13\1\1\0"));
    buffer_add_sized(&body, 2, extensions);
    buffer_add_byte(&message, 1);
    buffer_add_sized(&message, 3, buffer_bytes(&body));
    buffer_add_text(&message, after);
    for (; message.size; buffer_drop(&message, record_size)) {
        buffer_add_text(&stream, "\x16\3\1");
        buffer_add_sized(&stream, 2,
                         bytes_at(buffer_bytes(&message).data,
                                  message.size < record_size ? message.size : record_size));
    }
    return bytes_at(buffer_text(&stream), stream.size);
}

TEST(a_hello_may_be_cut_anywhere) {
    for (size_t record_size = 1; record_size < 100; record_size += 7) {
        TlsHello hello;
        Bytes stream = hello_with(LITERAL(NAME ALPN), record_size, "");
        for (size_t size = 0; size < stream.size; size++)
            assert_int_equal(tls_hello_parse(bytes_at(stream.data, size), &hello), PARSE_MORE);
        assert_int_equal(tls_hello_parse(stream, &hello), PARSE_DONE);
        assert_string_equal(hello.name, "x.example");
        assert_bytes(hello.protocols, "\2h2");
    }
}

TEST(the_name_may_be_absent) {
    TlsHello hello;
    assert_int_equal(tls_hello_parse(hello_with(LITERAL(""), 999, ""), &hello), PARSE_DONE);
    assert_true(!hello.name && !hello.protocols.size);
}

TEST(what_is_ambiguous_is_refused) {
    Bytes streams[] = {
        hello_with(LITERAL(NAME NAME), 999, ""),
        hello_with(LITERAL(ALPN NAME ALPN), 999, ""),
        hello_with(LITERAL("\0\0\0\x0a\0\x08\0\0\1x\0\0\1y"), 999, ""),
        hello_with(LITERAL("\0\0\0\x08\0\6\0\0\3x\0y"), 999, ""),
        hello_with(LITERAL("\0\0\0\6\0\4\1\0\1x"), 999, ""),
        hello_with(LITERAL(NAME "\0"), 999, ""),
        hello_with(LITERAL(NAME), 999, "\1"),
        LITERAL("G"),
        LITERAL("\x16\3\1\0\0"),
        LITERAL("\x16\3\1\x40\1"),
        LITERAL("\x16\3\1\0\1\2"),
        LITERAL("\x16\3\1\0\1\1\x17"),
        hello_with(bytes_of(repeated("x", 20000)), 1, ""),
    };
    for (size_t i = 0; i < COUNT(streams); i++) {
        TlsHello hello;
        assert_for(text_format("%zu", i), tls_hello_parse(streams[i], &hello) == PARSE_BAD);
    }
    assert_error_has("longer than");
}

RUN(CASE(a_hello_may_be_cut_anywhere), CASE(the_name_may_be_absent),
    CASE(what_is_ambiguous_is_refused))
