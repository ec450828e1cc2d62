#include "format/git_index.h"

#include <limits.h>
#include <string.h>

#include "base/text.h"

enum { STAT_SIZE = 40, MODE_AT = 24, FLAG_EXTENDED = 0x4000, LENGTH_MASK = 0xfff };

typedef struct {
    Bytes rest;
    size_t hash_size;
    uint32_t version, left;
    /* The entry that was taken last. */
    Bytes mode, hash;
    uint32_t flags;
    char path[PATH_MAX];
    size_t path_size;
} Reader;

static bool take_header(Reader *reader) {
    return take_prefix(&reader->rest, "DIRC") && take_number(&reader->rest, 4, &reader->version) &&
           take_number(&reader->rest, 4, &reader->left) && reader->version >= 2 &&
           reader->version <= 4;
}

/* Version 4 starts a path with how much of the previous one to drop. */
static bool take_path(Reader *reader) {
    size_t dropped = reader->version == 4 ? 0 : reader->path_size;
    for (uint32_t byte = 0x80; reader->version == 4 && byte & 0x80;) {
        TRY(dropped < PATH_MAX && take_number(&reader->rest, 1, &byte));
        dropped = (dropped << 7 | (byte & 0x7f)) + (byte >> 7);
    }
    Bytes end;
    TRY(dropped <= reader->path_size && take_until(&reader->rest, '\0', &end));
    reader->path_size -= dropped;
    TRY(reader->path_size + end.size < PATH_MAX);
    memcpy(reader->path + reader->path_size, end.data, end.size);
    reader->path_size += end.size;
    reader->path[reader->path_size] = '\0';
    return true;
}

static bool take_entry(Reader *reader) {
    Bytes *rest = &reader->rest, stat, padding;
    size_t start = rest->size;
    uint32_t flags, more = 0;
    TRY(take_bytes(rest, STAT_SIZE, &stat) && take_bytes(rest, reader->hash_size, &reader->hash) &&
        take_number(rest, 2, &flags));
    TRY(!(flags & FLAG_EXTENDED) || take_number(rest, 2, &more));
    TRY(take_path(reader) && (flags & LENGTH_MASK) == reader->path_size);
    reader->mode = bytes_at(stat.data + MODE_AT, 4);
    reader->flags = flags << 16 | more;
    reader->left--;
    return reader->version == 4 || take_bytes(rest, (8 - (start - rest->size) % 8) % 8, &padding);
}

bool git_index_lists(Bytes index, size_t hash_size, const char *path) {
    Reader reader = {index, hash_size};
    TRY(take_header(&reader));
    while (reader.left && take_entry(&reader))
        if (text_is(reader.path, path))
            return true;
    return false;
}

static bool add_entries(Reader *reader, bool with_objects, Buffer *out) {
    TRY(take_header(reader));
    while (reader->left) {
        TRY(take_entry(reader) && out->size < GIT_INDEX_MAX);
        if (with_objects) {
            buffer_add(out, reader->mode);
            buffer_add(out, reader->hash);
            buffer_add_number(out, 4, reader->flags);
        }
        buffer_add(out, bytes_at(reader->path, reader->path_size + 1));
    }
    return true;
}

/* An index does not name its hash. With the wrong one, the paths' lengths do not agree. */
static bool add_with_either_hash(Bytes index, bool with_objects, Buffer *out) {
    static const size_t hash_sizes[] = {20, 32};
    size_t had = out->size;
    for (size_t i = 0; i < COUNT(hash_sizes); i++) {
        if (add_entries(&(Reader){index, hash_sizes[i]}, with_objects, out))
            return true;
        out->size = had;
    }
    return false;
}

bool git_index_paths(Bytes index, Buffer *paths) {
    return add_with_either_hash(index, false, paths);
}

bool git_index_same(Bytes a, Bytes b) {
    AUTO_BUFFER Buffer first = {0}, second = {0};
    return add_with_either_hash(a, true, &first) && add_with_either_hash(b, true, &second) &&
           bytes_equal(buffer_bytes(&first), buffer_bytes(&second));
}
