#include "policy/certificates.h"

#include <stdlib.h>

#include "base/io.h"

enum { BUNDLE_MAX = 16 << 20 };

const char *certificates_named(void) {
    Texts names = text_split(CERTIFICATE_VARIABLES, ' '), files = {0}, bundles = {0};
    EACH (name, names)
        if (getenv(*name))
            texts_add_once(&files, getenv(*name));
    Bytes pem;
    EACH (file, files)
        if (file_read(AT_FDCWD, *file, BUNDLE_MAX, &pem))
            PUSH(&bundles, (const char *)pem.data);
    return text_join(bundles, "\n");
}
