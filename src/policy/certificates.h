/* The authorities that the user trusts beside the system's. */
#pragma once

#include "base/text.h"

/* Each names a file of certificates. */
#define CERTIFICATE_VARIABLES                                                                      \
    "NODE_EXTRA_CA_CERTS SSL_CERT_FILE REQUESTS_CA_BUNDLE CURL_CA_BUNDLE GIT_SSL_CAINFO"

/* The files that those variables name, each once. */
Texts certificates_files(void);
/* The folders that SSL_CERT_DIR lists. */
Texts certificates_folders(void);
/* The text (PEM) of both, in the pool. Read it before a box can change them. */
const char *certificates_named(void);
