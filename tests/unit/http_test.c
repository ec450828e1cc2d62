#include "unit.h"

#include "format/http.h"

#define POST "POST / HTTP/1.1\r\n"
#define CHUNKED POST "Transfer-Encoding: Chunked\r\n\r\n"

/* Forwards a request that arrives `step` bytes at a time; what follows it comes after a '|'. */
static const char *forward(const char *text, size_t step) {
    AUTO_BUFFER Buffer in = {0};
    AUTO_BUFFER Buffer out = {0};
    HttpHead head = {0};
    HttpBody body = {0};
    for (Bytes unsent = bytes_of(text);;) {
        Bytes cursor = buffer_bytes(&in), data;
        HttpFields trailers;
        bool in_body = head.method;
        Parsed parsed = in_body ? http_read_body(&body, &cursor, &data, &trailers)
                                : http_parse_request(&cursor, &head);
        if (parsed == PARSE_BAD || (!in_body && head.method && !http_request_body(&head, &body)))
            return "refused";
        if (in_body)
            buffer_add(&out, data);
        if (in_body && parsed == PARSE_DONE) {
            http_write_body_end(body.framing, trailers, &out);
            return text_format("%s|%s%s", buffer_text(&out), bytes_text(cursor),
                               bytes_text(unsent));
        }
        bool stuck = cursor.size == in.size;
        buffer_drop(&in, in.size - cursor.size);
        if (stuck && !unsent.size)
            return "waiting";
        if (stuck && take_bytes(&unsent, step < unsent.size ? step : unsent.size, &data))
            buffer_add(&in, data);
    }
}

TEST(bodies_end_in_the_same_place_however_they_arrive) {
    const char *rows[][2] = {
        {"\r\nGET / HTTP/1.0\r\n\r\nnext", "|next"},
        {POST "content-length:\t3 \r\n\r\nabcnext", "abc|next"},
        {POST "Content-Length: 4\r\n\r\nabc", "waiting"},
        {CHUNKED "1 ;a=\"b\"\r\nx\r\n00A\r\n0123456789\r\n0\r\nSum:1\r\n\r\nnext",
         "x01234567890\r\nSum: 1\r\n\r\n|next"},
    };
    for (size_t i = 0; i < COUNT(rows); i++)
        for (size_t step = 1; step < 128; step++)
            assert_string_equal(forward(rows[i][0], step), rows[i][1]);
}

TEST(ambiguous_requests_are_refused) {
    Texts bad = TEXTS(
        "GET / HTTP/1.1\n", "GET  / HTTP/1.1\r\n", "GET /\r\n", "GET / HTTP/2.0\r\n",
        "GET / HTTP/1.1 \r\n", "GET /a\tb HTTP/1.1\r\n", "GET /a#b HTTP/1.1\r\n", "\x16\3\1",
        POST "A: b\n\r\n", POST "A: b\rC: d\r\n\r\n", POST "A: b\r\n c\r\n\r\n",
        POST "A : b\r\n\r\n", POST ": b\r\n\r\n", POST "A\r\n\r\n",
        POST "Host: a\r\nhost: a\r\n\r\n",
        POST "Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n",
        POST "Content-Length: 1\r\nContent-Length: 1\r\n\r\n", POST "Content-Length: 1, 1\r\n\r\n",
        POST "Content-Length: +1\r\n\r\n", POST "Content-Length: 010\r\n\r\n",
        POST "Content-Length:\r\n\r\n", POST "Content-Length: 9223372036854775808\r\n\r\n",
        POST "Transfer-Encoding: gzip, chunked\r\n\r\n", POST "Transfer-Encoding: identity\r\n\r\n",
        POST "Transfer-Encoding: chunked\r\nTransfer-Encoding: chunked\r\n\r\n",
        "POST / HTTP/1.0\r\nTransfer-Encoding: chunked\r\n\r\n", CHUNKED "1\nx", CHUNKED "0x1\r\n",
        CHUNKED " 1\r\n", CHUNKED "\r\n", CHUNKED "1;a\rb\r\n", CHUNKED "1\r\nxy",
        CHUNKED "1\r\nx\n", CHUNKED "10000000000000000\r\n",
        CHUNKED "0\r\nContent-Length: 1\r\n\r\n", CHUNKED "0\r\nHOST: a\r\n\r\n", CHUNKED "0\r\n\n",
        text_format(CHUNKED "1;%s", repeated("x", 2000)),
        text_format(CHUNKED "0\r\nA: %s", repeated("x", 20000)),
        text_format(POST "A: %s", repeated("x", HTTP_HEAD_MAX)),
        text_format(POST "%s\r\n", repeated("A: b\r\n", HTTP_FIELDS_MAX + 1)));
    EACH (text, bad) {
        assert_for(*text, text_is(forward(*text, 1 + strlen(*text) / 100), "refused"));
        assert_for(*text, text_is(forward(*text, SIZE_MAX), "refused"));
    }
    assert_string_equal(
        forward(text_format(POST "%s\r\n", repeated("A: b\r\n", HTTP_FIELDS_MAX)), 99), "|");
}

TEST(responses_are_framed_by_status_and_method) {
    struct {
        const char *method, *head;
        HttpFraming framing;
    } rows[] = {
        {"GET", "200", BODY_UNTIL_CLOSE},
        {"GET", "200 OK\r\nContent-Length: 007", BODY_LENGTH},
        {"GET", "200 \r\nContent-Length: 0", BODY_NONE},
        {"GET", "999 Caf\xe9\r\nTransfer-Encoding: chunked", BODY_CHUNKED},
        {"HEAD", "200 OK\r\nContent-Length: 7", BODY_NONE},
        {"GET", "304 Not Modified\r\nContent-Length: 7", BODY_NONE},
        {"GET", "204 No Content", BODY_NONE},
        {"GET", "100 Continue", BODY_NONE},
        {"CONNECT", "200 OK", BODY_NONE},
        {"CONNECT", "407 No\r\nContent-Length: 7", BODY_LENGTH},
    };
    for (size_t i = 0; i < COUNT(rows); i++) {
        HttpHead head;
        HttpBody body;
        Bytes cursor = bytes_of(text_format("HTTP/1.1 %s\r\n\r\n", rows[i].head));
        assert_for(rows[i].head, http_parse_response(&cursor, &head) == PARSE_DONE);
        assert_for(rows[i].head, http_response_body(&head, rows[i].method, &body) &&
                                     body.framing == rows[i].framing);
    }
}

TEST(a_head_is_edited_and_written_again) {
    AUTO_BUFFER Buffer out = {0};
    HttpHead head;
    Bytes cursor = bytes_of("GET /@a%2fb HTTP/1.1\r\nx:1\r\nC: a\r\nX: 2\r\nc: b , Close\r\n\r\n");
    assert_int_equal(http_parse_request(&cursor, &head), PARSE_DONE);
    assert_true(http_lists(head.fields, "c", "close") && !http_lists(head.fields, "c", "clos"));
    http_set(&head.fields, "X", "3");
    http_remove(&head.fields, "C");
    http_set(&head.fields, "New", "4");
    http_write_request(&head, &out);
    http_write_body(BODY_CHUNKED, bytes_of(""), &out);
    http_write_body(BODY_CHUNKED, bytes_of("0123456789"), &out);
    assert_bytes(buffer_bytes(&out),
                 "GET /@a%2fb HTTP/1.1\r\nx: 3\r\nNew: 4\r\n\r\na\r\n0123456789\r\n");
}

RUN(CASE(bodies_end_in_the_same_place_however_they_arrive), CASE(ambiguous_requests_are_refused),
    CASE(responses_are_framed_by_status_and_method), CASE(a_head_is_edited_and_written_again))
