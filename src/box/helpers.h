/* Finds hako's own programs, relative to the one that is running, so that it can be moved. */
#pragma once

#include "base/error.h"

/* A real path; "" if /proc cannot tell. */
const char *own_program(void);
/* The real path of hako-init or hako-gateway. */
MUST_USE const char *helper_path(const char *name);
