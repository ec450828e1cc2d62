#include "unit.h"

#include "format/ssh_agent.h"

TEST(only_listing_and_signing_pass) {
    uint8_t message[] = {0, 0, 0, 0, 1, 'k', 0, 0, 0, 2, 'h', 'i', 0, 0, 0, 4, 0};
    for (unsigned type = 0; type < 256; type++)
        for (size_t size = 0; size <= sizeof message; size++) {
            message[0] = (uint8_t)type;
            assert_int_equal(ssh_agent_request_passes(bytes_at(message, size)),
                             (type == 11 && size == 1) || (type == 13 && size == 16));
        }
}

RUN(CASE(only_listing_and_signing_pass))
