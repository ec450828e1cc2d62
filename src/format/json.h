/* Helpers for jansson, which refuses text that is not UTF-8. */
#pragma once

#include <jansson.h>

#include "base/text.h"

#define AUTO_JSON __attribute__((cleanup(json_decrefp)))

/* A string with each byte of broken UTF-8 written as \xNN; null for NULL. */
json_t *json_text(const char *text);
json_t *json_texts(Texts texts);
/* The string member, or NULL. It belongs to the object. */
const char *json_member_text(const json_t *object, const char *key);
/* In ASCII, and so safe for a terminal; in the pool. */
char *json_written(const json_t *value, bool indented);
/* Writes it to stdout, indented, and releases it. */
void json_print(json_t *value);
/* The claims of a JSON Web Token, unverified; NULL if it is none. */
json_t *json_token_claims(const char *token);
/* A time since 1970, in milliseconds: 1 if it is before that, and 0 if it is none or never comes.
 */
int64_t json_moment(const json_t *number, int unit_ms);
/* The strings at the start of an array, in the pool. */
Texts json_to_texts(const json_t *array);
