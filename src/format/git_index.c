#include "format/git_index.h"

enum { STAT_SIZE = 40, EXTENDED = 0x4000 };

/* Version 4 stores how much of the previous name to drop. */
static bool take_drop(Bytes *index, size_t *out) {
    uint32_t byte;
    for (*out = 0; *out < 1 << 20 && take_number(index, 1, &byte); *out = (*out + 1) << 7) {
        *out |= byte & 0x7f;
        if (byte < 0x80)
            return true;
    }
    return false;
}

bool git_index_lists(Bytes index, size_t hash_size, const char *path) {
    uint32_t version, count, flags;
    Bytes wanted = bytes_of(path), skipped, part;
    AUTO_BUFFER Buffer name = {0};
    TRY(take_prefix(&index, "DIRC") && take_number(&index, 4, &version) &&
        take_number(&index, 4, &count));
    while (count-- && version >= 2 && version <= 4) {
        size_t before = index.size, drop = name.size;
        TRY(take_bytes(&index, STAT_SIZE + hash_size, &skipped) && take_number(&index, 2, &flags));
        TRY(take_bytes(&index, flags & EXTENDED ? 2 : 0, &skipped));
        TRY((version < 4 || take_drop(&index, &drop)) && drop <= name.size &&
            take_until(&index, '\0', &part));
        name.size -= drop;
        buffer_add(&name, part);
        if (bytes_equal(buffer_bytes(&name), wanted))
            return true;
        TRY(version == 4 || take_bytes(&index, (index.size - before) % 8, &skipped));
    }
    return false;
}
