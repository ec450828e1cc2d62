/* What the user has allowed for a repository from outside a run: `hako allow --save`, and the
 * answer "always here". It is kept with the repository's state, where no box reaches. */
#pragma once

#include "policy/place.h"

#define SAVED_HOSTS "hosts"       /* rules for network.allow */
#define SAVED_APPROVED "approved" /* hashes of requests and commands */

const char *saved_file(const Place *place);
MUST_USE bool saved_read(const Place *place, const char *list, Texts *out);
MUST_USE bool saved_change(const Place *place, const char *list, const char *entry, bool present);
