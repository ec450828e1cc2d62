#include "unit.h"

#include "base/path.h"
#include "base/process.h"
#include "format/git_index.h"

/* The file that is only announced (-N) has the longer entry of version 3. */
static Bytes made_by_git(const char *hash, int version, const char *folder) {
    char top[] = "/tmp/hako-index-XXXXXX";
    assert_non_null(mkdtemp(top));
    const char *script =
        text_format("git init -q --object-format=%s && mkdir %s && touch .env %s/a %s/ab b z && "
                    "git add %s .env z"
                    " && git add %s b && git update-index --index-version %d",
                    hash, folder, folder, folder, folder, version > 2 ? "-N" : "", version);
    Program git = {"/bin/sh", TEXTS("sh", "-c", script), helper_environment("PATH"),
                   top,       (int[]){-1, 1, 2},         3};
    Bytes index;
    assert_int_equal(process_wait(process_start(&git)), 0);
    assert_true(file_read(AT_FDCWD, path_join(top, ".git/index"), 1 << 20, &index) &&
                remove_beneath(AT_FDCWD, top));
    assert_int_equal(index.data[7], version);
    return index;
}

TEST(every_version_and_hash) {
    const char *folder = repeated("f", 200);
    Texts listed = TEXTS(".env", "b", path_join(folder, "a"), path_join(folder, "ab"), "z");
    Texts absent = TEXTS("", ".en", ".env.local", "a", folder);
    for (int i = 0; i < 6; i++) {
        Bytes index = made_by_git(i % 2 ? "sha256" : "sha1", 2 + i / 2, folder);
        size_t hash_size = i % 2 ? 32 : 20;
        EACH (path, listed)
            assert_for(*path, git_index_lists(index, hash_size, *path));
        EACH (path, absent)
            assert_for(*path, !git_index_lists(index, hash_size, *path));
        for (size_t size = 0; size + hash_size + 10 < index.size; size++)
            assert_false(git_index_lists(bytes_at(index.data, size), hash_size, "z"));
    }
}

RUN(CASE(every_version_and_hash))
