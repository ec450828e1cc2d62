/* The run's certificate authority. Its key is made here, and never leaves this process's memory. */
#pragma once

#include <openssl/ssl.h>

#include "base/error.h"

/* Gives its certificate, as PEM. */
MUST_USE const char *authority_create(void);
/* Gives the connection a certificate for this name or address. */
MUST_USE bool authority_certify(SSL *tls, const char *host);
