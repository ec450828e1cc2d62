/* The sockets that amount to the host: whoever can connect to one can run commands outside. */
#pragma once

#include "base/text.h"

/* Whose socket this real path is, by its name alone; NULL if it is none of these. */
const char *socket_way_out(const char *real);
/* What lies where such sockets usually are, socket or not; a shared folder is not searched. */
Texts socket_usual_places(void);
