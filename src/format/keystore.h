/* Java's list of trusted certificates, in the JKS format that every version reads. */
#pragma once

#include "base/bytes.h"

bool keystore_is_jks(Bytes store);
/* `store` (JKS, or empty) with each certificate of the PEM text added. Java checks the digest at
 * the end only when it is given a password, which by default it is not, so that is left blank. */
void keystore_extend(Bytes store, const char *pem, Buffer *out);
