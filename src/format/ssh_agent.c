#include "format/ssh_agent.h"

enum { LIST_KEYS = 11, SIGN = 13 };

bool ssh_agent_request_passes(Bytes message) {
    uint32_t type, flags;
    Bytes key, data;
    TRY(take_number(&message, 1, &type));
    TRY(type == LIST_KEYS || (type == SIGN && take_sized(&message, 4, &key) &&
                              take_sized(&message, 4, &data) && take_number(&message, 4, &flags)));
    return message.size == 0;
}
