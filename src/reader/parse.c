#include "reader/parse.h"

#include <pthread.h>
#include <string.h>

#include "reader/reader.h"

static Reader shared;
static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;

/* A copy of the process has none of the threads, one of which may have had its turn. */
static void free_turn(void) {
    turn = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
}

__attribute__((constructor)) static void expect_copies(void) {
    pthread_atfork(NULL, NULL, free_turn);
}

/* A file that may hold secrets gets a reader to itself, which no other file can have taken over. */
static bool ask_alone(ReaderMessage type, Parts question, Parts *answer) {
    Reader reader = {0};
    bool answered = reader_ask(&reader, type, question, answer);
    reader_close(&reader);
    return answered;
}

static bool ask(ReaderMessage type, Parts question, Parts *answer) {
    if (type == READ_DOTENV || type == READ_STEERING || type == READ_SETTING_LINE ||
        type == READ_DOCUMENT || type == READ_PLAIN_EDIT)
        return ask_alone(type, question, answer);
    pthread_mutex_lock(&turn);
    bool answered = reader_ask(&shared, type, question, answer);
    pthread_mutex_unlock(&turn);
    return answered;
}

void parse_prepare(void) {
    ignore(reader_open(&shared)); /* the first question tries again, and says why not */
}

void parse_finish(void) {
    pthread_mutex_lock(&turn);
    reader_close(&shared);
    pthread_mutex_unlock(&turn);
}

static bool senseless(void) {
    return fail("hako-reader's answer makes no sense");
}

static const char *optional(Bytes part) {
    return part.size ? (const char *)part.data + 1 : NULL;
}

bool parse_git_config(Bytes text, GitConfig *out) {
    GitConfig config = {0};
    Parts parts;
    TRY(ask(READ_GIT_CONFIG, PARTS(text), &parts));
    for (size_t i = 0; i + CONFIG_PARTS <= parts.count; i += CONFIG_PARTS) {
        const Bytes *own = parts.at + i;
        PUSH(&config, (GitSetting){(const char *)own[CONFIG_SECTION].data,
                                   (const char *)own[CONFIG_NAME].data,
                                   optional(own[CONFIG_SUBSECTION]), optional(own[CONFIG_VALUE])});
    }
    *out = config;
    return true;
}

bool parse_git_edit(Bytes before, Bytes after, Bytes text, Bytes *out) {
    Parts parts;
    TRY(ask(READ_GIT_EDIT, PARTS(before, after, text), &parts));
    *out = part_at(parts, 0);
    return true;
}

bool parse_git_index(Bytes index, Bytes shared_part, const char **shared_name, Buffer *paths) {
    Parts parts;
    TRY(ask(READ_GIT_INDEX, PARTS(index, shared_part), &parts));
    const char *name = bytes_text(part_at(parts, 0));
    *shared_name = name[0] && !strchr(name, '/') ? name : NULL;
    buffer_add(paths, part_at(parts, 1));
    return true;
}

bool parse_same_git_index(Bytes a, Bytes b) {
    POOL_SCOPE;
    Parts parts;
    return ask(READ_SAME_INDEX, PARTS(a, b), &parts) && part_at(parts, 0).size;
}

bool parse_git_index_moved(Bytes index, Bytes moves, Bytes *out) {
    Parts parts;
    TRY(ask(READ_MOVED_INDEX, PARTS(index, moves), &parts));
    *out = part_at(parts, 0);
    return out->size == index.size || senseless();
}

bool parse_dotenv(Bytes text, Dotenv *out) {
    Parts parts;
    TRY(ask(READ_DOTENV, PARTS(text), &parts));
    *out = (Dotenv){0};
    for (size_t i = 0; i + DOTENV_PARTS <= parts.count; i += DOTENV_PARTS) {
        const Bytes *own = parts.at + i;
        PUSH(out, (DotenvVariable){(const char *)own[DOTENV_NAME].data,
                                   (const char *)own[DOTENV_VALUE].data,
                                   (const char *)own[DOTENV_SPELLING].data,
                                   own[DOTENV_EXPORTED].size, own[DOTENV_PLAIN].size});
    }
    return true;
}

bool parse_edit_is_plain(Bytes before, Bytes after) {
    Parts parts;
    return ask(READ_PLAIN_EDIT, PARTS(before, after), &parts) && part_at(parts, 0).size;
}

bool parse_dotenv_steering(Bytes text, DotenvPieces *out) {
    Parts parts;
    TRY(ask(READ_STEERING, PARTS(text), &parts));
    *out = (DotenvPieces){0};
    for (size_t i = 0; i + PIECE_PARTS <= parts.count; i += PIECE_PARTS) {
        const Bytes *own = parts.at + i;
        PUSH(out, (DotenvPiece){(const char *)own[PIECE_NAME].data, own[PIECE_TEXT],
                                own[PIECE_OPEN].size});
    }
    return true;
}

const char *parse_setting_line(const char *text, const char *key) {
    Parts parts;
    return ask(READ_SETTING_LINE, PARTS(bytes_of(text), bytes_of(key)), &parts)
               ? bytes_text(part_at(parts, 0))
               : "";
}

static json_t *ask_for_tree(ReaderMessage type, Parts question) {
    POOL_SCOPE;
    Parts parts;
    TRY(ask(type, question, &parts));
    json_t *tree = parts_to_tree(parts);
    TRY(tree || senseless());
    return tree;
}

json_t *parse_document(Bytes text, const char *name) {
    return ask_for_tree(READ_DOCUMENT, PARTS(text, bytes_of(name)));
}

/* Alone too, so that no other file can make it lose a restriction. */
const Toml *parse_toml(Bytes text, const char *name) {
    Parts parts;
    TRY(ask_alone(READ_TOML, PARTS(text, bytes_of(name)), &parts));
    const Toml *root = parts_to_toml(parts);
    TRY(root || senseless());
    return root;
}

json_t *parse_token_request(const char *body) {
    return ask_for_tree(READ_TOKEN_REQUEST, PARTS(bytes_of(body)));
}

bool parse_ssh_request(Bytes message) {
    POOL_SCOPE;
    Parts parts;
    return ask(READ_SSH_REQUEST, PARTS(message), &parts) && part_at(parts, 0).size;
}

const char *parse_url_to_show(const char *url) {
    Parts parts;
    TRY(ask(READ_URL, PARTS(bytes_of(url)), &parts));
    return text_printable(bytes_text(part_at(parts, 0)));
}
