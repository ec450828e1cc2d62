#include "workspace/staging.h"

#include <limits.h>
#include <string.h>

enum { STAT_SIZE = 40, MODE_AT = 24, FLAG_EXTENDED = 0x4000, LENGTH_MASK = 0xfff };

typedef struct {
    uint32_t version;
    size_t hash_size;
    char path[PATH_MAX];
    size_t path_size;
} Reader;

/* Version 4 starts a path with how much of the previous one to drop. */
static bool take_path(Reader *reader, Bytes *index) {
    size_t dropped = reader->version == 4 ? 0 : reader->path_size;
    for (uint32_t byte = 0x80; reader->version == 4 && byte & 0x80;) {
        TRY(dropped < PATH_MAX && take_number(index, 1, &byte));
        dropped = (dropped << 7 | (byte & 0x7f)) + (byte >> 7);
    }
    Bytes rest;
    TRY(dropped <= reader->path_size && take_until(index, '\0', &rest));
    reader->path_size -= dropped;
    TRY(reader->path_size + rest.size < PATH_MAX);
    memcpy(reader->path + reader->path_size, rest.data, rest.size);
    reader->path_size += rest.size;
    reader->path[reader->path_size] = '\0';
    return true;
}

static bool take_entry(Reader *reader, Bytes *index, Buffer *objects) {
    size_t start = index->size;
    Bytes times, hash, padding;
    uint32_t flags, more = 0;
    TRY(take_bytes(index, STAT_SIZE, &times) && take_bytes(index, reader->hash_size, &hash) &&
        take_number(index, 2, &flags));
    TRY(!(flags & FLAG_EXTENDED) || take_number(index, 2, &more));
    TRY(take_path(reader, index) && (flags & LENGTH_MASK) == reader->path_size);
    if (objects) {
        buffer_add(objects, bytes_at(times.data + MODE_AT, 4));
        buffer_add(objects, hash);
        buffer_add_number(objects, 4, flags << 16 | more);
    }
    return reader->version == 4 || take_bytes(index, (8 - (start - index->size) % 8) % 8, &padding);
}

static bool read_with(size_t hash_size, Bytes index, Buffer *paths, Buffer *objects) {
    Reader reader = {.hash_size = hash_size};
    uint32_t count;
    TRY(take_prefix(&index, "DIRC") && take_number(&index, 4, &reader.version) &&
        take_number(&index, 4, &count) && reader.version >= 2 && reader.version <= 4);
    for (; count; count--) {
        TRY(take_entry(&reader, &index, objects) && paths->size < STAGING_SIZE_MAX);
        buffer_add(paths, bytes_at(reader.path, reader.path_size + 1));
    }
    return true;
}

bool staging_read(Bytes index, Buffer *paths, Buffer *objects) {
    static const size_t hash_sizes[] = {20, 32};
    size_t had_paths = paths->size, had_objects = objects ? objects->size : 0;
    for (size_t i = 0; i < COUNT(hash_sizes); i++) {
        if (read_with(hash_sizes[i], index, paths, objects))
            return true;
        paths->size = had_paths;
        if (objects)
            objects->size = had_objects;
    }
    return false;
}

bool staging_same(Bytes a, Bytes b) {
    AUTO_BUFFER Buffer first = {0}, second = {0};
    return staging_read(a, &first, &first) && staging_read(b, &second, &second) &&
           bytes_equal(buffer_bytes(&first), buffer_bytes(&second));
}
