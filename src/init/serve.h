/* The work of a pid 1, in the box or in a wall's guest: it starts commands as INIT_CHANNEL asks,
 * reaps, and passes signals on. In the box it also makes sockets for the gateway. */
#pragma once

#include <stdbool.h>

/* It exits with the first command, unless it `lingers`, as a guest's must for its output's sake. */
_Noreturn void serve_commands(bool lingers);
