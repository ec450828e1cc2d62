/* The variables of a dotenv file, and which of their values are plainly no secret. */
#pragma once

#include "base/text.h"

#define HIDDEN_VALUE "hidden-by-hako"

typedef struct {
    const char *name;
    const char *value;    /* without its quotes */
    const char *spelling; /* with them */
    bool exported, plain;
} DotenvVariable;
typedef LIST(DotenvVariable) Dotenv;

/* Takes UTF-8 or marked UTF-16, with any line ending. It leaves out comments, in which old keys are
 * often kept, and whatever else is not surely a variable. */
Dotenv dotenv_parse(Bytes content);
/* Whether an edit adds no line but plain settings, and takes few others away: a `before` that could
 * have any number would test that many guesses at once. */
bool dotenv_edit_is_plain(Bytes before, Bytes after);
