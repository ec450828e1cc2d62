/* A dotenv file without its secrets. */
#pragma once

#include "base/text.h"

#define HIDDEN_VALUE "hidden-by-hako"

/* Keeps the names, and values that are plainly harmless: short numbers, booleans and URLs of
 * localhost. Comments go, since old keys are often kept in them. */
const char *dotenv_redact(Bytes content);
