/* connect, where Landlock does not judge unix sockets. The broker performs each one, since a caller
 * whose call went on could swap its socket and address for those of a host's unix socket. */
#pragma once

#include "broker/request.h"

/* Gives the call's result. */
int connecting_connect(FileRequest *request, int fd, uint64_t address, unsigned size);
