/* The result of a parser that is fed a stream. */
#pragma once

typedef enum {
    PARSE_BAD, /* with a message that says why */
    PARSE_MORE,
    PARSE_DONE,
} Parsed;
