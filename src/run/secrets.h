/* The secrets of a run: where their values come from, and the placeholders that the box gets. */
#pragma once

#include "run/run.h"

/* Names the variables and masks the files. It reads no value. */
MUST_USE bool secrets_plan(Plan *plan);
/* Gets every value, and puts the placeholders into the plan. */
MUST_USE bool secrets_fetch(Plan *plan);

/* `send` delivers a GATEWAY_SECRET message's fields: now for each, and again after a renewal. */
void secrets_deliver(void (*send)(Texts fields));
/* Gets the value again, in the background. */
void secrets_renew(const char *name);
