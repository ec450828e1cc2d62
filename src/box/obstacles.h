/* Says what on this machine keeps a box from being built, and the narrowest fix. */
#pragma once

#include "base/error.h"

/* Adds to the message of a set-up step that failed with errno `error`. Always false. */
bool obstacles_name(int error);
