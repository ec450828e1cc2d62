/* SHA-256 (FIPS 180-4), for names in the state folder: the supervisor links no TLS library. */
#pragma once

#include "base/bytes.h"

/* 64 hexadecimal digits, in the pool. */
char *sha256_hex(Bytes bytes);
