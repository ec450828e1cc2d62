#include "fuzz.h"

#include "format/tls_hello.h"

/* A verdict on the beginning of a stream holds for all of it. */
FUZZ(input) {
    TlsHello early, late;
    Parsed first = tls_hello_parse(bytes_at(input.data, input.size * 3 / 4), &early);
    Parsed second = tls_hello_parse(input, &late);
    REQUIRE(first == PARSE_MORE || first == second);
    REQUIRE(first != PARSE_DONE || text_is(early.name, late.name));
}
