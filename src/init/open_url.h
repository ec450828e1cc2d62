/* hako-init under the name xdg-open: asks the supervisor to show a URL to the user. */
#pragma once

#include "base/text.h"

MUST_USE bool open_url_ask(Texts words);
