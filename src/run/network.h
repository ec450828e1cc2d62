/* The supervisor's side of the gateway. The box's sockets exist from the start and queue what
 * arrives, so the gateway's process can start when it is first needed. */
#pragma once

#include "run/run.h"

/* Whether the gateway is installed, and can follow the host's proxy settings. */
MUST_USE bool network_check_host(const Plan *plan);
/* Before the box is built: if any host is inspected, starts the gateway. Fetches the secrets. */
MUST_USE bool network_prepare(Run *run);
MUST_USE bool network_start(const Run *run);
/* A GatewayMessage. It never waits. */
MUST_USE bool network_send(uint8_t type, Texts fields, const int *fds, size_t fd_count);
/* Tells the gateway of a change in the live rules. */
MUST_USE bool network_update(void);
/* Takes the gateway's last reports, and ends it. */
void network_stop(void);

/* A program is about to connect. True if the gateway has to act first: traps_answer is
 * then called when it has. */
bool network_before_connect(uint64_t token, pid_t pid, int fd, Address address, uint16_t port);
