/* The requests of the ssh-agent protocol that a box may make. */
#pragma once

#include "base/bytes.h"

enum { SSH_AGENT_MESSAGE_MAX = 256 << 10, SSH_AGENT_FAILURE = 5 };

/* Whether the message (without its length) is a well-formed request to list keys, or to sign. */
bool ssh_agent_request_passes(Bytes message);
