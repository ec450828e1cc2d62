#include "base/doubt.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/error.h"

static _Thread_local struct {
    int error;
    char text[512];
} noted;

bool doubt_follows(int error) {
    return error == ENOMEM || error == EMFILE || error == ENFILE || error == EIO;
}

bool doubt_note(const char *path) {
    int error = errno;
    if (doubt_follows(error) && !(error == EIO && noted.error)) {
        noted.error = error;
        snprintf(noted.text, sizeof noted.text, "cannot examine %.255s: %s",
                 path[0] ? path : "a file", strerror(error));
    }
    errno = error;
    return false;
}

bool doubt_note_failure(void) {
    if (!noted.error) {
        noted.error = EIO;
        snprintf(noted.text, sizeof noted.text, "%s", error_text());
    }
    errno = EIO;
    return false;
}

bool doubt_pending(void) {
    return noted.error;
}

bool doubt_check(void) {
    if (!noted.error)
        return true;
    errno = noted.error;
    noted.error = 0;
    return fail("%s", noted.text);
}

bool stat_at(int dir, const char *path, int flags, struct stat *out) {
    return fstatat(dir, path, out, flags) == 0 || doubt_note(path);
}
