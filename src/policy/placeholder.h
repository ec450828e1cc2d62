/* What a box gets in place of a secret. */
#pragma once

#include <stddef.h>

/* Random, with the value's length, separators and alphabet, and with its prefix if
 * that is a well-known one: clients choose by it how to send a key. Never under 16 bytes. */
const char *placeholder_like(const char *value);
/* The length of that prefix; 0 if it has none. */
size_t placeholder_prefix_size(const char *value);
