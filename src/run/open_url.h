/* Requests from inside to open a URL. They are shown to the user; hako opens none. */
#pragma once

#include "box/launch.h"

/* Gives the box an xdg-open and a $BROWSER. */
void open_url_plan(Plan *plan);
MUST_USE bool open_url_start(const Box *box);

/* The handler gets each URL in place of the user: http(s), with no login in it, in printable ASCII.
 * It runs in the event loop, after `--publish auto` has caught up, while the caller waits. */
void open_url_set_handler(void (*handler)(const char *url));
