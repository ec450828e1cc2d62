/* Who a process is in the user namespace that it has just made, and what it may do there. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

typedef struct {
    uid_t uid;
    gid_t gid;
} Identity;

/* `outside` is who the process was before it made the namespace. */
MUST_USE bool identity_map(Identity inside, Identity outside);
/* Lets the capabilities outlast an exec. */
MUST_USE bool identity_keep_capabilities(void);
/* No capability is left, and none can be gained. */
MUST_USE bool identity_drop_privileges(void);
