/* The user's entry in the machine's user database. */
#pragma once

#include "base/text.h"

typedef struct {
    const char *name, *home, *shell;
} Account;

/* Splits a line of /etc/passwd. False unless it is the current user's. */
MUST_USE bool account_parse(const char *line, Account *out);
/* From /etc/passwd, else from the name services: through getent, since a static program cannot load
 * them. */
MUST_USE bool account_look_up(Account *out);
