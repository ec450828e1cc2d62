/* Reads the command line: the settings' flags, and a subcommand's own options. */
#pragma once

#include "policy/values.h"

/* A list of these ends with a zeroed one. */
typedef struct {
    const char *name;
    const char *argument; /* NULL if it takes none */
    const char **value;   /* set to the argument, or to the name */
} Option;

/* Reads from words[0] on, up to the first word that is no option or past "--", and sets `used`.
 * With a NULL `layer` the settings' flags are unknown. */
MUST_USE bool flags_parse(Texts words, const Option *options, Anchors anchors, Policy *layer,
                          size_t *used);

/* Set when flags_parse has failed because it met --help. */
extern bool flags_help_asked;
