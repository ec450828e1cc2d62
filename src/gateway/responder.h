/* The box's DNS server. It answers from the policy alone, and forwards no query. */
#pragma once

#include "base/error.h"

MUST_USE bool responder_start(int udp_socket, int tcp_socket);
