#include "unit.h"

#include <errno.h>

#include "base/path.h"

/* It holds `outside/key`, and `inside/link`, which leads to `outside`. */
static const char *scratch;

static const char *at(const char *path) {
    return path_join(scratch, path);
}

static int make_scratch(void **state __attribute__((unused))) {
    char *made = mkdtemp(text_copy("/tmp/hako-path-XXXXXX"));
    scratch = made ? path_resolve(made, NULL) : NULL;
    return !scratch || !folder_make(at("inside")) || !folder_make(at("outside")) ||
           !file_write(AT_FDCWD, at("outside/key"), bytes_of("decoy"), 0600) ||
           symlink("../outside", at("inside/link")) < 0;
}

static int remove_scratch(void **state __attribute__((unused))) {
    return !remove_beneath(AT_FDCWD, scratch);
}

TEST(paths_as_text) {
    assert_string_equal(path_clean("/a//./b/../../../c/"), "/c");
    assert_string_equal(path_join("/", "a"), "/a");
    assert_string_equal(path_join("/a", "/b"), "/b");
    assert_string_equal(path_parent("/a"), "/");
    assert_string_equal(path_parent("a"), "");
    assert_string_equal(path_below("/a/b/c", "/a"), "b/c");
    assert_string_equal(path_below("/a", "/a"), "");
    assert_null(path_below("/ab", "/a"));
}

TEST(resolving_names_the_links_on_the_way) {
    Links links = {0};
    assert_string_equal(path_resolve(at("inside/link/key"), &links), at("outside/key"));
    assert_int_equal(links.count, 1);
    assert_string_equal(links.at[0].path, at("inside/link"));
    assert_null(path_resolve(at("inside/link/new"), NULL));
    assert_string_equal(path_resolve_partly(at("inside/link/new"), NULL), at("outside/new"));
    assert_int_equal(symlink("loop", at("loop")), 0);
    assert_null(path_resolve(at("loop"), NULL));
    assert_int_equal(errno, ELOOP);
}

TEST(walking_beneath_follows_no_link) {
    AUTO_CLOSE int top = open_beneath(AT_FDCWD, scratch, O_PATH, 0);
    AUTO_CLOSE int inside = open_beneath(top, "inside", O_PATH, 0);
    Bytes content;
    assert_true(read_beneath(top, "outside/key", 5, &content));
    assert_bytes(content, "decoy");
    assert_false(read_beneath(top, "outside/key", 4, &content));
    assert_false(read_beneath(top, "inside/link/key", 5, &content));
    assert_false(read_beneath(inside, "../outside/key", 5, &content));
    assert_true(make_beneath(inside, "link/new", 0700) < 0);
    assert_int_equal(mkfifoat(inside, "fifo", 0600), 0);
    assert_false(read_beneath(inside, "fifo", 5, &content));
}

TEST(removal_takes_deep_and_locked_trees_but_not_what_links_lead_to) {
    AUTO_CLOSE int deep =
        make_beneath(AT_FDCWD, at(text_format("inside%s", repeated("/d", 200))), 0700);
    assert_true(deep >= 0);
    assert_int_equal(chmod(at("inside/d"), 0), 0);
    assert_true(remove_beneath(AT_FDCWD, at("inside")));
    assert_false(folder_exists(at("inside")));
    assert_true(file_exists(at("outside/key")));
}

#define ON_DISK(name) cmocka_unit_test_setup_teardown(name, make_scratch, remove_scratch)
RUN(CASE(paths_as_text), ON_DISK(resolving_names_the_links_on_the_way),
    ON_DISK(walking_beneath_follows_no_link),
    ON_DISK(removal_takes_deep_and_locked_trees_but_not_what_links_lead_to))
