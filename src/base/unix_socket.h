/* Unix sockets by path, however long the path is. Each gives a descriptor, or -1. */
#pragma once

#include <sys/socket.h>

#include "base/error.h"

/* It does not block. */
MUST_USE int unix_listen(int folder, const char *name, int type);
MUST_USE int unix_connect(const char *path, int type);
