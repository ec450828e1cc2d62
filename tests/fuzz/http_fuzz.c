#include "fuzz.h"

#include "format/http.h"

/* False unless the cursor starts with a whole, good message. */
static bool forward(Bytes *cursor, bool request, Buffer *out) {
    HttpHead head;
    HttpBody body;
    TRY((request ? http_parse_request : http_parse_response)(cursor, &head) == PARSE_DONE);
    TRY(request ? http_request_body(&head, &body) : http_response_body(&head, "GET", &body));
    AUTO_BUFFER Buffer hop_names = {0};
    http_note_hop_names(&head, &hop_names);
    if (request)
        TRY(http_clean_request(&head));
    else
        http_clean_response(&head);
    (request ? http_write_request : http_write_response)(&head, out);
    for (;;) {
        Bytes data;
        HttpFields trailers;
        size_t before = cursor->size;
        Parsed parsed = http_read_body(&body, cursor, &data, &trailers);
        http_write_body(body.framing, data, out);
        if (parsed == PARSE_DONE) {
            http_clean_trailers(&trailers, buffer_bytes(&hop_names));
            http_write_body_end(body.framing, trailers, out);
            return true;
        }
        TRY(parsed == PARSE_MORE && cursor->size < before);
    }
}

/* What is forwarded is exactly one message, and forwarding it again changes nothing. */
FUZZ(input) {
    AUTO_BUFFER Buffer once = {0};
    AUTO_BUFFER Buffer twice = {0};
    bool request = !bytes_start_with(input, "HTTP/");
    if (!forward(&input, request, &once) || once.size > 16384) /* writing may pass a limit */
        return;
    Bytes cursor = buffer_bytes(&once);
    REQUIRE(forward(&cursor, request, &twice) && cursor.size == 0);
    REQUIRE(bytes_equal(buffer_bytes(&once), buffer_bytes(&twice)));
}
