/* Stands in for libFuzzer: feeds a target each file of a folder, and every beginning of it. */
#include "fuzz.h"

#include "base/path.h"

int main(int argc, char **argv) {
    POOL_SCOPE;
    REQUIRE(argc == 2);
    Texts names = folder_names(argv[1]);
    REQUIRE(names.count);
    EACH (name, names) {
        Bytes content;
        fprintf(stderr, "%s\n", *name);
        REQUIRE(file_read(AT_FDCWD, path_join(argv[1], *name), 1 << 16, &content));
        for (size_t size = 0; size <= content.size; size++) {
            AUTO_FREE uint8_t *exact = allocate(size); /* so that reading past it is noticed */
            LLVMFuzzerTestOneInput(memcpy(exact, content.data, size), size);
        }
    }
    return 0;
}
