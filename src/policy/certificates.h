/* The authorities that the user trusts beside the system's. */
#pragma once

/* Each names a file of certificates. */
#define CERTIFICATE_VARIABLES                                                                      \
    "NODE_EXTRA_CA_CERTS SSL_CERT_FILE REQUESTS_CA_BUNDLE CURL_CA_BUNDLE GIT_SSL_CAINFO"

/* Those files' text (PEM), in the pool. Read it before a box can change them. */
const char *certificates_named(void);
