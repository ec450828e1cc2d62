#include "unit.h"

#include "base/path.h"
#include "base/process.h"
#include "format/glob.h"

static bool matches(const char *pattern, const char *path, bool folder) {
    Glob glob;
    assert_for(pattern, glob_parse(pattern, &glob));
    const char *name = path_name(path);
    return (!glob.first || glob.first == name[0]) &&
           (!glob.final || glob.final == name[strlen(name) - 1]) &&
           glob_matches(&glob, path, folder);
}

TEST(patterns) {
    static const struct {
        const char *pattern, *match, *other;
    } rows[] = {{"*.key", "a/.key", "a.key/b"},
                {"/a", "a", "b/a"},
                {"a/*", "a/b", "a/b/c"},
                {"a/**", "a/b/c", "a"},
                {"**/a/b", "a/b", "xa/b"},
                {"a/**/b", "a/b", "a/xb"},
                {"[!a-c]?", "d\xff", "b1"},
                {"[[:digit:]]", "7", "x"},
                {"[]a]", "]", "b"},
                {"\\*", "*", "a"}};
    for (size_t i = 0; i < COUNT(rows); i++)
        assert_for(rows[i].pattern, matches(rows[i].pattern, rows[i].match, false) &&
                                        !matches(rows[i].pattern, rows[i].other, false));
    assert_true(matches("a/", "b/a", true) && !matches("a/", "b/a", false));
    assert_true(matches(glob_quote("![a]*\\?"), "![a]*\\?", false));
}

TEST(bad_patterns_are_refused) {
    Texts bad = TEXTS("", "!", "/", "a//b", "[a", "a\\", repeated("a", GLOB_SIZE_MAX + 1));
    EACH (pattern, bad)
        assert_for(*pattern, !glob_parse(*pattern, &(Glob){0}));
}

TEST(many_stars_do_not_explode) {
    assert_false(matches(text_format("%sb", repeated("*a", 200)), repeated("a", 4000), false));
    assert_false(matches(text_format("%sb/a", repeated("**/a/", 200)),
                         text_format("%sa", repeated("a/", 2000)), false));
}

static const char *random_text(unsigned *seed, const char *words, int most, const char *between) {
    Texts all = text_split(words, ' '), chosen = {0};
    for (int n = 1 + rand_r(seed) % most; n > 0; n--)
        PUSH(&chosen, all.at[(size_t)rand_r(seed) % all.count]);
    return text_join(chosen, between);
}

/* git also ignores what lies in an ignored folder. */
static bool ignores(const char *pattern, const char *path) {
    for (bool folder = false; path[0]; path = path_parent(path), folder = true)
        if (matches(pattern, path, folder))
            return true;
    return false;
}

TEST(git_agrees_on_a_seeded_sample) {
    char top[] = "/tmp/hako-glob-XXXXXX";
    unsigned seed = 1;
    Texts patterns = {0}, paths = {0};
    assert_non_null(mkdtemp(top));
    for (int i = 0; i < 400; i++) {
        const char *body = random_text(
            &seed, "a b ab * * ** ** ? a* *b *a* [ab] [!a] [a-c]b [[:alpha:]]* \\a a.b *.b", 3,
            "/");
        PUSH(&patterns, text_format("%s%s%s", i % 4 ? "" : "/", body, i % 5 ? "" : "/"));
        assert_true(folder_make(text_format("%s/%d", top, i)) &&
                    file_write(AT_FDCWD, text_format("%s/%d/.gitignore", top, i),
                               bytes_of(patterns.at[i]), 0600));
        for (int n = 0; n < 25; n++)
            PUSH(&paths, text_format("%d/%s", i, random_text(&seed, "a b ab ba a.b 1", 4, "/")));
    }
    AUTO_CLOSE int in = memory_file(bytes_of(text_join(paths, "\n"))),
                   out = memory_file((Bytes){0});
    Program git = {"/bin/sh",
                   TEXTS("sh", "-c", "git init -q && git check-ignore --stdin"),
                   helper_environment("PATH"),
                   top,
                   (int[]){in, out, 2},
                   3};
    assert_int_equal(process_wait(process_start(&git)), 0);
    Bytes listed;
    assert_true(file_read(AT_FDCWD, fd_path(out), 1 << 20, &listed) &&
                remove_beneath(AT_FDCWD, top));
    Texts ignored = text_split(bytes_text(listed), '\n');
    size_t next = 0;
    for (size_t i = 0; i < paths.count; i++) {
        bool by_git = next < ignored.count && text_is(ignored.at[next], paths.at[i]);
        next += by_git;
        assert_for(text_format("%s on %s", patterns.at[i / 25], paths.at[i]),
                   ignores(patterns.at[i / 25], strchr(paths.at[i], '/') + 1) == by_git);
    }
    assert_in_range(next, paths.count / 10, paths.count * 9 / 10);
}

RUN(CASE(patterns), CASE(bad_patterns_are_refused), CASE(many_stars_do_not_explode),
    CASE(git_agrees_on_a_seeded_sample))
