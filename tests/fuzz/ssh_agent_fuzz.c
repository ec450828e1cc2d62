#include "fuzz.h"

#include "format/ssh_agent.h"

FUZZ(input) {
    if (!ssh_agent_request_passes(input))
        return;
    REQUIRE(input.data[0] == 11 || input.data[0] == 13);
    REQUIRE(!ssh_agent_request_passes(bytes_at(input.data, input.size - 1)));
}
