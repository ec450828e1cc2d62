/* The path of a request, as rules see it. Servers differ in what they decode, so there are two
 * readings: a rule that allows must match the plain one, and a rule that denies may match either.
 */
#pragma once

#include "base/text.h"

typedef struct {
    const char *sent;  /* without dot segments and doubled slashes, and otherwise as it came */
    const char *query; /* with its '?', or "" */
    /* Decoded, with no slash at either end. */
    const char *plain; /* an encoded slash stays "%2f" */
    /* Decoded twice, split at backslashes too, without ";parameters", in lower case. */
    const char *widest;
} UrlPath;

/* Refuses a path that climbs in only some readings, or holds '#' or a control character. */
MUST_USE bool url_path_parse(const char *target, UrlPath *out);
/* A rule's glob, decoded like one of the two readings. An encoded wildcard stays literal. */
const char *url_path_pattern(const char *pattern, bool widest);
/* A broken escape stays as it is, and %00 becomes the byte 1. */
char *url_decode(const char *text);
char *url_encode(const char *text);
