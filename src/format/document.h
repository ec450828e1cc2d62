/* A settings file of another program, JSON or TOML by its name, as one kind of tree. */
#pragma once

#include "format/json.h"

enum { DOCUMENT_SIZE_MAX = 32 << 20 };

/* JSON may have comments, trailing commas and a byte order mark. The caller releases it. */
MUST_USE json_t *document_parse(Bytes text, const char *name);
char *document_write(const json_t *document, const char *name);

/* `path` is keys joined by dots; "" is the document itself. NULL if it is not there. */
json_t *document_get(json_t *document, const char *path);
/* NULL unless it is a string that is not empty. In the pool. */
const char *document_text(json_t *document, const char *path);
/* Takes the value; NULL removes the member. Objects on the way are made. */
void document_set(json_t *document, const char *path, json_t *value);
/* An object's keys, so that it can be changed while they are visited. */
Texts document_keys(json_t *object);
