/* --publish: listens on the host's localhost, and hands the listeners to the gateway. */
#pragma once

#include "run/run.h"

/* The gateway must be running. */
MUST_USE bool publish_start(const Run *run);
/* With "auto": catches up with what the box listens on, now and not at the next look. */
void publish_follow(void);
void publish_stop(void);
