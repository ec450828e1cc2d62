/* What hako asks hako-reader, over a stream socket. A question and its answer are each a type and a
 * list of parts, which may hold any bytes. */
#pragma once

#include "base/error.h"
#include "base/text.h"
#include "format/json.h"
#include "format/toml_tree.h"

enum { READER_CHANNEL = 3 }; /* the descriptor that the reader starts with */

typedef enum {
    READER_DONE = 1,
    READER_FAILED, /* the message */
    READER_BROKEN, /* the message: it could not be confined, and reads nothing */
    /* Each question, and after the semicolon its answer. A flag is a part that is empty or not. */
    READ_GIT_CONFIG,    /* the file; for each setting the CONFIG_ parts */
    READ_GIT_EDIT,      /* a config before and after an edit, and another: that one, edited alike */
    READ_GIT_INDEX,     /* an index and its shared part; that part's name, and the paths */
    READ_SAME_INDEX,    /* two indexes; whether they differ only in times */
    READ_MOVED_INDEX,   /* an index, and GitMoves; the index for the copies of its files */
    READ_DOTENV,        /* the file; for each variable the DOTENV_ parts */
    READ_STEERING,      /* a dotenv file; for each piece the PIECE_ parts */
    READ_SETTING_LINE,  /* a dotenv or YAML file, and a key; its value */
    READ_DOCUMENT,      /* a settings file and its name; a tree */
    READ_TOML,          /* a policy file and its name; a TOML tree */
    READ_TOKEN_REQUEST, /* a body; a tree of its parameters */
    READ_SSH_REQUEST,   /* a message for an ssh-agent; whether it may pass */
    READ_URL,           /* a URL; the same, safe to show */
    READ_TERMINAL, /* output, whether to drop nothing, and whether no terminal shows it now; what
                      may be shown, and the answers in that terminal's place */
    READ_TERMINAL_END, /* nothing; what makes the terminal sane, and the counts of drops and copies
                        */
    READ_EDITOR,       /* an EditorStep's byte, and its input; the EDITOR_ parts */
    READ_TERMINAL_MODES, /* nothing; the MODES_ parts */
    READ_PLAIN_EDIT,     /* a secret file before and after an edit; see dotenv_edit_is_plain */
} ReaderMessage;

/* Each is the function of format/acp.h of that name. */
typedef enum { STEP_FROM_EDITOR, STEP_FROM_BOX, STEP_RESUME, STEP_TAKE_ANSWERS } EditorStep;
/* After the first three come a subject, a reason and a count for each refusal. */
enum { EDITOR_OUTPUT, EDITOR_STATE, EDITOR_IS_WAITING, EDITOR_REFUSALS };
/* A subsection or value that is there has one byte before it. */
enum { CONFIG_SECTION, CONFIG_NAME, CONFIG_SUBSECTION, CONFIG_VALUE, CONFIG_PARTS };
enum { DOTENV_NAME, DOTENV_VALUE, DOTENV_SPELLING, DOTENV_EXPORTED, DOTENV_PLAIN, DOTENV_PARTS };
enum { MODES_LEAVE, MODES_RESUME, MODES_REPORTS }; /* see escapes_handover */
enum { PIECE_NAME, PIECE_TEXT, PIECE_OPEN, PIECE_PARTS };

typedef LIST(Bytes) Parts;
#define PARTS(...) ((Parts){(Bytes[]){__VA_ARGS__}, COUNT(((Bytes[]){__VA_ARGS__}))})

MUST_USE bool parts_send(int channel, uint8_t type, Parts parts);
/* The parts live in the pool, and each is terminated. Fails with errno EPIPE if the peer is gone.
 */
MUST_USE bool parts_receive(int channel, uint8_t *type, Parts *out);
/* Empty if there is none. */
Bytes part_at(Parts parts, size_t index);
Bytes part_flag(bool set);

/* A tree has a part for each key, scalar and bracket, led by a letter that says which it is. */
void parts_add_tree(Parts *parts, json_t *tree);
/* NULL if they are no tree. */
json_t *parts_to_tree(Parts parts);

/* A TOML tree keeps its lines and spellings. Each node has three parts, and then its members. */
void parts_add_toml(Parts *parts, const Toml *node);
/* In the pool; NULL if they are no table. */
const Toml *parts_to_toml(Parts parts);
