/* Reads the server name and the offered protocols from the start of a TLS connection. */
#pragma once

#include "base/bytes.h"
#include "format/parsed.h"

enum { TLS_HELLO_MAX = 65536 }; /* bytes of the stream within which the hello must end */

typedef struct {
    const char *name; /* canonical, in the pool; NULL if the client sent none */
    Bytes protocols;  /* ALPN's list of length-prefixed names, in the pool; may be empty */
} TlsHello;

/* `stream` is all that the client has sent. The hello may span records. Whatever a server could
 * read differently (a repeated extension, two names, trailing bytes) is refused. */
MUST_USE Parsed tls_hello_parse(Bytes stream, TlsHello *out);
