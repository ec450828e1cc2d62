#include "policy/certificates.h"

#include <fnmatch.h>
#include <stdlib.h>

#include "base/io.h"
#include "base/path.h"

enum { BUNDLE_MAX = 16 << 20, FOLDERS_TOTAL_MAX = 4 << 20 };

/* OpenSSL finds a certificate in a folder only under such a name. */
#define HEX "[0-9a-f]"
#define HASHED_NAME HEX HEX HEX HEX HEX HEX HEX HEX ".[0-9]*"

Texts certificates_files(void) {
    Texts names = text_split(CERTIFICATE_VARIABLES, ' '), files = {0};
    EACH (name, names)
        if (getenv(*name))
            texts_add_once(&files, getenv(*name));
    return files;
}

Texts certificates_folders(void) {
    const char *list = getenv("SSL_CERT_DIR");
    return text_split(list ? list : "", ':');
}

static void add_folder(const char *folder, size_t *room, Texts *bundles) {
    Texts names = folder_names(folder);
    Bytes pem;
    EACH (name, names)
        if (fnmatch(HASHED_NAME, *name, 0) == 0 &&
            file_read(AT_FDCWD, path_join(folder, *name), *room, &pem)) {
            PUSH(bundles, (const char *)pem.data);
            *room -= pem.size;
        }
}

const char *certificates_named(void) {
    Texts files = certificates_files(), folders = certificates_folders(), bundles = {0};
    Bytes pem;
    EACH (file, files)
        if (file_read(AT_FDCWD, *file, BUNDLE_MAX, &pem))
            PUSH(&bundles, (const char *)pem.data);
    size_t room = FOLDERS_TOTAL_MAX;
    EACH (folder, folders)
        add_folder(*folder, &room, &bundles);
    return text_join(bundles, "\n");
}
