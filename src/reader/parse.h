/* The parsers of src/format, for bytes that a box could have written. Each is a question to a
 * hako-reader: to one that the process's threads share, or for a file with secrets to a new one. */
#pragma once

#include "format/dotenv.h"
#include "format/dotenv_steering.h"
#include "format/git_config.h"
#include "format/json.h"
#include "protocol/reader.h"

/* Starts that reader, so that it is ready when it is needed. */
void parse_prepare(void);
void parse_finish(void);

MUST_USE bool parse_git_config(Bytes text, GitConfig *out);
/* See git_config_repeat_edit. */
MUST_USE bool parse_git_edit(Bytes before, Bytes after, Bytes text, Bytes *out);
/* Appends the index's paths, each terminated. If it is split and `shared_part` is empty, it appends
 * nothing, and gives the name of the file that `shared_part` has to be; else that name is NULL. */
MUST_USE bool parse_git_index(Bytes index, Bytes shared_part, const char **shared_name,
                              Buffer *paths);
/* See git_index_move. */
MUST_USE bool parse_git_index_moved(Bytes index, Bytes moves, Bytes *out);
/* Whether two indexes differ in no more than file times. */
bool parse_same_git_index(Bytes a, Bytes b);
MUST_USE bool parse_dotenv(Bytes text, Dotenv *out);
/* See dotenv_edit_is_plain. */
bool parse_edit_is_plain(Bytes before, Bytes after);
MUST_USE bool parse_dotenv_steering(Bytes text, DotenvPieces *out);
/* See format/setting_lines.h. */
const char *parse_setting_line(const char *text, const char *key);
/* A settings file: see format/document.h. The caller releases it. */
MUST_USE json_t *parse_document(Bytes text, const char *name);
/* A policy that the user has not trusted: see format/toml.h. */
MUST_USE const Toml *parse_toml(Bytes text, const char *name);
/* The parameters of a request to a token endpoint, in JSON or as a form. */
MUST_USE json_t *parse_token_request(const char *body);
/* Whether a message for an ssh-agent only lists keys, or asks for a signature. */
bool parse_ssh_request(Bytes message);
/* An http or https URL without a login, in printable ASCII; else NULL, and the reason. */
MUST_USE const char *parse_url_to_show(const char *url);
