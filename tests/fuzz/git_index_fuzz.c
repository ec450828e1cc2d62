#include "fuzz.h"

#include "format/git_index.h"

FUZZ(input) {
    for (size_t hash_size = 20; hash_size <= 32; hash_size += 12)
        REQUIRE(!git_index_lists(input, hash_size, "z") || bytes_contain(input, bytes_of("z")));
}
