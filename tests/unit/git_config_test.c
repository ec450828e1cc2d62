#include "unit.h"

#include "workspace/git_folders.h"

static GitConfig parsed(const char *text) {
    GitConfig config;
    assert_for(text, git_config_parse(bytes_of(text), &config));
    return config;
}

TEST(settings_are_read_as_git_reads_them) {
    static const struct {
        const char *text, *key, *value;
    } rows[] = {{"[Core]\r\n\tPager = a b  ; c\r\n", "core.pager", "a b"},
                {"[a \"B\\\"c\"] d", "a.B\"c.d", "true"},
                {"[a.B]c=\" x#\"\\t\\\ny", "a.b.c", " x#\ty"},
                {"\xef\xbb\xbf[a]b=1\nb=2", "a.b", "2"},
                {"[a]b = \"\" \tx", "a.b", "x"},
                {"[a]b = \\\n  x", "a.b", "x"},
                {"[a]\n# b = \\\nc = 1", "a.c", "1"},
                {"[a]\nb = \\\n[core]\nc = 1", "a.c", "1"}};
    for (size_t i = 0; i < COUNT(rows); i++) {
        GitConfig config = parsed(rows[i].text);
        assert_for(rows[i].text, text_is(git_config_get(config, rows[i].key), rows[i].value));
        config = parsed(git_config_write(config));
        assert_for(rows[i].text, text_is(git_config_get(config, rows[i].key), rows[i].value));
    }
}

TEST(what_could_be_read_two_ways_is_refused) {
    Texts bad = TEXTS("a = 1", "[a", "[a \"b\nc\"]", "[a]b = \"c", "[a]b = \\q", "[a]b = c\\",
                      "[a]b = c\r[core]d = e", "[a]1b = c", "[a]b c", "[]a = b");
    EACH (text, bad)
        assert_for(*text, !git_config_parse(bytes_of(*text), &(GitConfig){0}));
    assert_false(git_config_parse(LITERAL("[a]b = c\0d"), &(GitConfig){0}));
}

TEST(settings_that_run_programs) {
    GitConfig running = parsed(
        "[core]fsmonitor=x\nhooksPath=false\nsshCommand=x\npager=x\neditor=x\naskPass=x\n"
        "[include]path=false\n[filter \"a\"]clean=x\n[diff \"a\"]textconv=x\n[merge "
        "\"a\"]driver=x\n"
        "[submodule \"a\"]update=!x\n[remote \"a\"]url=ext::x\nuploadpack=x\n[gpg]program=x\n"
        "[submodule \"b\"]update=\"\" !x\n");
    GitConfig plain = parsed("[core]bare=false\nfsmonitor=false\n[remote \"a\"]url=https://a/b\n"
                             "partialCloneFilter=blob:none\n[pull]rebase=true\n");
    EACH (setting, running)
        assert_for(git_setting_key(setting), git_setting_runs_programs(setting));
    EACH (setting, plain)
        assert_for(git_setting_key(setting), !git_setting_runs_programs(setting));
}

static bool may_append(const char *text) {
    const char *before = "[core]bare=false\n[remote \"origin\"]url=/srv/a\n";
    return git_edit_is_harmless(parsed(before), parsed(before),
                                parsed(text_format("%s%s", before, text)));
}

TEST(harmless_edits) {
    Texts good = TEXTS("[user]name=A B", "[branch \"a\"]remote=origin\nmerge=refs/heads/a",
                       "[remote \"b\"]url=git@example.com:a.git\nfetch=+refs/*:refs/b/*",
                       "[remote \"b\"]url=ssh://example.com/a");
    Texts bad = TEXTS("url=https://example.com/a", "[user]signingKey=x", "[branch \"a\"]remote=x",
                      "[remote \"b\"]url=http://example.com/a", "[remote \"b\"]url=a/b:c",
                      "[remote \"b\"]url=-oProxyCommand:x", "[remote \"../b\"]url=https://a.org/b",
                      "[branch \"a\"]mergeOptions=-s x", "[core]bare=false");
    EACH (text, good)
        assert_for(*text, may_append(*text));
    EACH (text, bad)
        assert_for(*text, !may_append(*text));
}

RUN(CASE(settings_are_read_as_git_reads_them), CASE(what_could_be_read_two_ways_is_refused),
    CASE(settings_that_run_programs), CASE(harmless_edits))
