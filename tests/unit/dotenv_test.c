#include "unit.h"

#include "format/dotenv.h"
#include "format/dotenv_steering.h"

static const char *shown_of(Bytes content) {
    Dotenv variables = dotenv_parse(content);
    const char *text = "";
    EACH (variable, variables)
        text = text_format("%s%s%s=%s\n", text, variable->exported ? "export " : "", variable->name,
                           variable->plain ? variable->value : "?");
    return text;
}

static const char *shown(const char *content) {
    return shown_of(bytes_of(content));
}

TEST(plain_values_stay) {
    Texts lines = text_split(
        "PORT=3000 RATE=-0.5 USE_TOKEN=False EMPTY= db_host= URL=http://localhost:3000/api/v1 "
        "URL=redis://127.0.0.1:6379 NODE_ENV=development DB_HOST=localhost DB_HOST=db TZ=UTC "
        "TZ=America/New_York JWT_EXPIRATION_MINUTES=10 ACCESS_TOKEN_EXPIRE_MINUTES=30 "
        "SALT_ROUNDS=12 "
        "TOKEN_EXPIRES_IN=7d MAX_TOKENS=4096 LOG_LEVEL=info LANG=en_US.UTF-8 AWS_REGION=us-east-1 "
        "BROKERS=localhost:9092 ALLOWED_HOSTS=localhost,127.0.0.1 DATABASE_URL=file:./dev.db "
        "DB_NAME=shop_dev JWT_ALGORITHM=HS256 AUTH_URL=http://localhost:3000 BIND=0.0.0.0",
        ' ');
    EACH (line, lines)
        assert_string_equal(shown(*line), text_format("%s\n", *line));
    assert_string_equal(shown("export\tA = \"1\" # one\nB=2\t# two\nC= # three\nD='4'#four"),
                        "export A=1\nB=2\nC=\nD=4\n");
}

TEST(other_values_are_hidden) {
    Texts values = TEXTS("word", "4111111111111111", "http://example.com", "http://a:b@localhost",
                         "http://token@localhost", "http://localhost/?k=v", "http://localhost#k",
                         "http://localhost.example.com", "http://localhost/hook/Zk3Qp9xW",
                         "http://localhost/0123456789abcdef0123456789abcdef", "user:1234",
                         "1234,5678", "localhost,hunter", "1#2", "\"1\"2", "\"\"x", "'a\nB=1'",
                         "\"a\\\"\nB=1\"", "`a\nB=1`", "\"never closed\nB=1", "\"1");
    EACH (value, values)
        assert_for(*value, text_is(shown(text_format("A=%s\n", *value)), "A=?\n"));
}

TEST(a_name_can_make_a_value_secret) {
    Texts lines = text_split(
        "DB_PASSWORD=1234 DB_PW=1234 PIN=0000 cardPin=1234 DOOR_CODE=4711 CVV=123 SSN=123456789 "
        "ADMIN_AUTH=123456 DB_PASS=postgres SECRET=development API_TOKEN=localhost SECRET_MODE=abc "
        "KEY_SIZE=abcd TOKEN_TTL=1234567890 DB_USER=alice DB_HOST=db.corp.example APP_ENV=Zk3Qp9xW "
        "MODE=0123456789abcdef DB_CONNECTION=mysql://me:pw@db/x",
        ' ');
    EACH (line, lines)
        assert_for(*line, text_ends_with(shown(*line), "=?\n"));
}

TEST(what_is_no_setting_is_left_out) {
    assert_string_equal(shown("# OLD=secret\nsecret\nMIIEvQIBADAN==\nc2VjcmV0cw=\n\x1b=1\n"
                              "JBSWYDPE====\nJBSWY3DPEHPK3PX=\nc2VjcmV0cw=\"\nc2VjcmV0cw= # old\n"
                              "odd name=\"a\nB=1\"\nLAST=1"),
                        "LAST=1\n");
}

TEST(any_line_ending_and_mark_keeps_the_names) {
    Texts endings =
        TEXTS("\n", "\r\n", "\r", "\r\r\n", "\xc2\x85", "\xe2\x80\xa8", "\n\xef\xbb\xbf");
    EACH (end, endings)
        assert_string_equal(shown(text_format("\xef\xbb\xbf"
                                              "A=1%s# c%sB='x%sy'%sC=%sD=x%s",
                                              *end, *end, *end, *end, *end, *end)),
                            "A=1\nB=?\nC=\nD=?\n");
    assert_string_equal(shown_of(bytes_at("\xff\xfe"
                                          "A\0=\0001\0\r\0\n\0B\0=\0x\0",
                                          18)),
                        "A=1\nB=?\n");
    assert_string_equal(shown_of(bytes_at("\xfe\xff\0A\0=\0001", 8)), "A=1\n");
}

static const char *steering(const char *content) {
    DotenvPieces pieces = dotenv_find_steering(bytes_of(content));
    const char *names = "";
    EACH (piece, pieces)
        names = text_format("%s%s%s", names, piece->name, piece->open ? "+" : "");
    return names;
}

TEST(variables_that_steer_an_agent_are_found) {
    Texts names =
        text_split("AIDER_TEST_CMD AIDER_MODEL CODE_ASSIST_ENDPOINT NODE_OPTIONS PATH "
                   "OPENAI_API_BASE ANTHROPIC_BASE_URL GOOGLE_GEMINI_BASE_URL https_proxy "
                   "GEMINI_SANDBOX LD_PRELOAD PYTHONPATH GIT_SSH_COMMAND BROWSER ENV",
                   ' ');
    EACH (name, names)
        assert_string_equal(steering(text_format("A=1\n%s=x\nB=2", *name)), *name);
    assert_string_equal(steering("OPENAI_API_KEY=x\nGEMINI_API_KEY=x\nNODE_ENV=test\nENV='dev'\n"
                                 "APP_BASE_URL=x\nBROWSER=none\n# NODE_OPTIONS=x\nA=${PATH:-x}\n"
                                 "UPLOAD_PATH=x\nURL=http://x/?PATH=1\n"),
                        "");
}

TEST(no_spelling_hides_one) {
    Texts spellings = TEXTS("export PATH=x", " PATH = 'x'", "PATH: x", "'PATH'=x", "A=1\rPATH=x",
                            "\xef\xbb\xbfPATH=x", "# a\xe2\x80\xa8PATH=x", "A='\nPATH=x\n'",
                            "A='\n#' PATH=x", "\xc2\xa0PATH\f=x");
    EACH (spelling, spellings)
        assert_for(*spelling, text_is(steering(*spelling), "PATH"));
    Texts open = TEXTS("PATH\n=x", "PATH=\n'x'", "PATH='a\nb'", "PATH=${A}");
    EACH (spelling, open)
        assert_for(*spelling, text_is(steering(*spelling), "PATH+"));
}

TEST(an_edit_is_plain_unless_it_adds_what_may_be_secret) {
    Bytes before = bytes_of("# Keys\nPORT=80\nKEY=fixture\nURL=https://example.com\n");
    Texts plain = TEXTS("", "KEY=fixture\r\n\r\nPORT=81", "# Keys\n# PORT=80\nexport DEBUG=true",
                        "OTHER_KEY=\nURL=https://example.com", "save-exact=true");
    EACH (after, plain)
        assert_for(*after, dotenv_edit_is_plain(before, bytes_of(*after)));
    Texts other = TEXTS("KEY=real", "# KEY=real", "# hunter2", "PORT=81 # hunter2", "hunter2\rA=1",
                        "A=1\r#hunter1", "//registry/:_authToken=x", "KEY=fixture\nKEY=fixture");
    EACH (after, other)
        assert_for(*after, !dotenv_edit_is_plain(before, bytes_of(*after)));
    Bytes guesses = bytes_of("a\nb\nc\nd\ne\nf\ng\nh\ni\nj\n");
    assert_true(dotenv_edit_is_plain(guesses, bytes_of("i")));
    assert_false(dotenv_edit_is_plain(guesses, bytes_of("j")));
}

RUN(CASE(an_edit_is_plain_unless_it_adds_what_may_be_secret), CASE(plain_values_stay),
    CASE(other_values_are_hidden), CASE(a_name_can_make_a_value_secret),
    CASE(what_is_no_setting_is_left_out), CASE(any_line_ending_and_mark_keeps_the_names),
    CASE(variables_that_steer_an_agent_are_found), CASE(no_spelling_hides_one))
