/* Tells the host's unix sockets from the box's own, where Landlock does not. Those that the start
 * has found in a shared folder are under a mount as well. */
#pragma once

#include "box/caller.h"
#include "plan/plan.h"

/* The file that a trapped connect names, or -1. The caller can still change its mind. */
int host_socket_named(const Call *call);
/* The one that the broker will connect to, which it holds under that number. */
int host_socket_held(pid_t init, const char *number);
/* The host's path of the file, if it is a socket of the host's; else NULL. */
const char *host_socket_path(const Plan *plan, pid_t init, int file);
