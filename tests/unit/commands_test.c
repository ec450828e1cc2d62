/* Which command lines a rule matches. Nothing here starts a program. */
#include "unit.h"

#include "policy/commands.h"

typedef struct {
    const char *rule, *line;
    bool matches;
} Row;

static void add(Policy *policy, size_t setting, const char *rule) {
    PUSH(&policy->of[setting], ((Item){.text = rule, .origin = "a test"}));
}

static Outcome judge(const Policy *policy, const char *line, bool exempt) {
    Texts words = text_split(line, ' ');
    return commands_judge(policy, TEXTS(words.at[0]), (Texts){words.at + 1, words.count - 1},
                          exempt)
        .outcome;
}

static void check(size_t setting, Row row, Outcome matched, Outcome otherwise) {
    Policy policy = {0};
    add(&policy, setting, row.rule);
    assert_for(text_format("%s: %s", row.rule, row.line),
               judge(&policy, row.line, false) == (row.matches ? matched : otherwise));
}

TEST(deny_and_ask_read_a_line_widely) {
    static const Row rows[] = {
        {"git push", "git push", true},
        {"git push", "git push origin main", true},
        {"git push", "git -C dir push", true},
        {"git push", "git -c a=b --git-dir=x --no-pager push", true},
        {"git push", "git-push origin", true},
        {"git push", "git", false},
        {"git push", "git stash push", false},
        {"git push", "git commit -m push", false},
        {"git push", "git pushy", false},
        {"git push", "gitk push", false},
        {"git push --force", "git push origin --force", true},
        {"git push --force", "git push --force-with-lease", false},
        {"git push --force*", "git push --force-with-lease", true},
        {"git push --repo", "git push --repo=x", true},
        {"rm -rf", "rm -fr x", true},
        {"rm -rf", "rm -r x -f", true},
        {"rm -rf", "rm -r x", false},
        {"/usr/bin/curl", "curl", true},
        {"mkfs.*", "mkfs.ext4 x", true},
        {"npm publish", "node /usr/bin/npm publish", true},
        {"npm publish", "node /usr/bin/npm test", false},
        {"pip install", "python3.11 -m pip install x", true},
        {"deploy", "sh -e ./deploy", true},
        {"curl", "ld-linux-x86-64.so.2 /usr/bin/curl", true},
        {"curl", "cat /usr/bin/curl", false},
        {"curl", "bash -lc cat</usr/bin/curl", false},
        {"curl", "node -e 1/curl", false},
    };
    for (size_t i = 0; i < COUNT(rows); i++) {
        check(COMMANDS_DENY, rows[i], REFUSED_BY_RULE, ALLOWED);
        check(COMMANDS_ASK, rows[i], NEEDS_APPROVAL, ALLOWED);
    }
}

TEST(allow_reads_a_line_narrowly) {
    static const Row rows[] = {
        {"git status", "git status -s", true},
        {"git status", "git -C dir status", true},
        {"git status", "git -C status push", false},
        {"git status", "git push status", false},
        {"npm", "node /usr/bin/npm", false},
        {"python3 -m pytest", "python3 -m pytest -q", true},
        {"python3 -m pytest", "python3 -m pip", false},
    };
    for (size_t i = 0; i < COUNT(rows); i++)
        check(COMMANDS_ALLOW, rows[i], ALLOWED, NEEDS_APPROVAL);
}

TEST(deny_beats_ask_and_ask_beats_allow) {
    Policy policy = {0};
    add(&policy, COMMANDS_ALLOW, "git");
    add(&policy, COMMANDS_ASK, "git push");
    add(&policy, COMMANDS_DENY, "git push -f");
    for (int exempt = 0; exempt < 2; exempt++) {
        assert_int_equal(judge(&policy, "git log", exempt), ALLOWED);
        assert_int_equal(judge(&policy, "git push", exempt), NEEDS_APPROVAL);
        assert_int_equal(judge(&policy, "git push -f", exempt), REFUSED_BY_RULE);
        assert_int_equal(judge(&policy, "ls", exempt), exempt ? ALLOWED : NEEDS_APPROVAL);
    }
}

RUN(CASE(deny_and_ask_read_a_line_widely), CASE(allow_reads_a_line_narrowly),
    CASE(deny_beats_ask_and_ask_beats_allow))
