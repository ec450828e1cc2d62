#include "fuzz.h"

#include "format/git_index.h"

FUZZ(input) {
    for (size_t hash_size = 20; hash_size <= 32; hash_size += 12)
        REQUIRE(!git_index_lists(input, hash_size, "z") || bytes_contain(input, bytes_of("z")));

    AUTO_BUFFER Buffer paths = {0};
    bool whole = git_index_paths(input, &paths);
    REQUIRE(whole || !paths.size);
    REQUIRE(git_index_same(input, input) == whole);

    Bytes rest = buffer_bytes(&paths), last = {0};
    while (rest.size)
        REQUIRE(take_until(&rest, '\0', &last));
    REQUIRE(!paths.size || git_index_lists(input, 20, bytes_text(last)) ||
            git_index_lists(input, 32, bytes_text(last)));
}
