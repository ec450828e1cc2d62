/* bind, which can give a socket a name in a folder. A program of the host's that looked for its own
 * daemon at a guarded path would find the box. */
#pragma once

#include "broker/request.h"
#include "broker/socket_name.h"

/* Gives the call's result. */
int binding_bind(FileRequest *request, int fd, uint64_t address, unsigned size);
int binding_to_path(FileRequest *request, int socket, SocketName *name, unsigned size);
