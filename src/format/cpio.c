#include "format/cpio.h"

#include <string.h>

static void add_padded(Buffer *archive, Bytes bytes) {
    buffer_add(archive, bytes);
    while (archive->size % 4)
        buffer_add_byte(archive, 0);
}

void cpio_add(Buffer *archive, const char *name, unsigned mode, Bytes content) {
    enum { MODE = 1, LINKS = 4, SIZE = 6, NAME_SIZE = 11, FIELDS = 13 };
    const size_t fields[FIELDS] = {
        [MODE] = mode, [LINKS] = 1, [SIZE] = content.size, [NAME_SIZE] = strlen(name) + 1};
    buffer_add_text(archive, "070701");
    for (size_t i = 0; i < FIELDS; i++)
        buffer_format(archive, "%08zx", fields[i]);
    add_padded(archive, bytes_at(name, fields[NAME_SIZE]));
    add_padded(archive, content);
}

void cpio_finish(Buffer *archive) {
    cpio_add(archive, "TRAILER!!!", 0, (Bytes){0});
}
