/* The program that holds the guest: runsc or QEMU. */
#pragma once

#include "base/text.h"

/* Gives our end of the link, which is the program's stdin and stdout. */
MUST_USE int machine_start(Texts words);
/* Stops or continues it, whatever the guest thinks of that. */
void machine_signal(int number);
/* Adds its last words on stderr to the error message. */
void machine_quote(void);
