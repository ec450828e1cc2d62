/* Takes out of a text what a log must not keep. */
#pragma once

#include "base/text.h"

/* Without the values of its URLs' queries, their passwords, and each of `secrets`. */
const char *redact(const char *text, Texts secrets);
