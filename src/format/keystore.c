#include "format/keystore.h"

#include <string.h>

#include "base/text.h"
#include "format/base64.h"

#define JKS_START "\xfe\xed\xfe\xed\0\0\0\2"
enum { START_SIZE = 8, DIGEST_SIZE = 20, TRUSTED_CERTIFICATE = 2 };

bool keystore_is_jks(Bytes store) {
    return store.size >= START_SIZE + 4 + DIGEST_SIZE &&
           memcmp(store.data, JKS_START, START_SIZE) == 0;
}

/* Gives what follows it, or NULL if there is no further certificate. */
static const char *take_certificate(const char *pem, Buffer *der) {
    const char *start = strstr(pem, "-----BEGIN CERTIFICATE-----"),
               *end = start ? strstr(start, "-----END") : NULL;
    TRY(end);
    AUTO_BUFFER Buffer digits = {0};
    for (const char *c = start + strlen("-----BEGIN CERTIFICATE-----"); c < end; c++)
        if (*c > ' ')
            buffer_add_byte(&digits, (uint8_t)*c);
    if (!base64_decode(buffer_bytes(&digits), der))
        der->size = 0;
    return end;
}

void keystore_extend(Bytes store, const char *pem, Buffer *out) {
    AUTO_BUFFER Buffer entries = {0}, der = {0};
    uint32_t count = 0;
    Bytes old = bytes_after(store, START_SIZE);
    if (keystore_is_jks(store) && take_number(&old, 4, &count))
        buffer_add(&entries, bytes_at(old.data, old.size - DIGEST_SIZE));
    for (; (pem = take_certificate(pem, &der)); der.size = 0) {
        if (!der.size)
            continue;
        buffer_add_number(&entries, 4, TRUSTED_CERTIFICATE);
        buffer_add_sized(&entries, 2, bytes_of(text_format("hako-%u", count++)));
        buffer_add(&entries, bytes_at((uint8_t[8]){0}, 8)); /* its date */
        buffer_add_sized(&entries, 2, bytes_of("X.509"));
        buffer_add_sized(&entries, 4, buffer_bytes(&der));
    }
    buffer_add(out, bytes_at(JKS_START, START_SIZE));
    buffer_add_number(out, 4, count);
    buffer_add(out, buffer_bytes(&entries));
    buffer_add(out, bytes_at((uint8_t[DIGEST_SIZE]){0}, DIGEST_SIZE));
}
