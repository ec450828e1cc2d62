/* What a box gets in place of a secret. */
#pragma once

/* Random, with the value's length, separators and alphabet, and with its prefix if
 * that is a well-known one: clients choose by it how to send a key. Never under 16 bytes. */
const char *placeholder_like(const char *value);
