#include "fuzz.h"

#include "base/message.h"

FUZZ(input) {
    AUTO_BUFFER Buffer again = {0};
    Message message = {0};
    if (!message_decode(input, &message))
        return;
    message_encode(message.type, message.fields, &again);
    REQUIRE(bytes_equal(buffer_bytes(&again), input));
}
