/* The secrets of a run: their placeholders, and their values on the way to the gateway. */
#pragma once

#include "agent/state.h"
#include "base/message.h"

/* Names the variables and masks the files. It reads no value. */
MUST_USE bool secrets_plan(Plan *plan);
/* Gets every value, and puts the placeholders into the plan. */
MUST_USE bool secrets_fetch(Plan *plan);
/* With a login's refresh token as an entry of its own. */
BrokeredList secrets_brokered(void);

/* `send` delivers a message to the gateway: now each value, and later the answers. */
void secrets_deliver(void (*send)(uint8_t type, Texts fields));
/* A GATEWAY_EXPIRED or GATEWAY_TOKEN message. The work is done in the background. */
void secrets_serve(const Message *message);
/* Waits for a refresh that is under way. */
void secrets_finish(void);

/* For hako login: stores on the host the file that the agent wrote in `home`, with the real tokens.
 */
MUST_USE bool secrets_store_login(int home);
