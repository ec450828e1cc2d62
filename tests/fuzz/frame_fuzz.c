#include "fuzz.h"

#include "base/message.h"
#include "format/frame.h"

FUZZ(input) {
    AUTO_BUFFER Buffer again = {0};
    Bytes rest = input;
    Frame frame;
    while (frame_take(&rest, FRAME_DATA_MAX, &frame) == PARSE_DONE) {
        Message message = {0};
        REQUIRE(frame.lane < LANE_COUNT && frame.body.size <= FRAME_DATA_MAX);
        REQUIRE(frame.kind != FRAME_MESSAGE || !message_decode(frame.body, &message) ||
                message.type);
        frame_write(frame, &again);
    }
    /* What was taken is written back byte for byte, and the rest was left alone. */
    REQUIRE(bytes_equal(buffer_bytes(&again), bytes_at(input.data, input.size - rest.size)));
}
