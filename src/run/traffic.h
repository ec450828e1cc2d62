/* What the gateway reports and asks, on its way to the log, the summary and the user. */
#pragma once

#include "base/message.h"
#include "run/run.h"

/* `program` may be NULL. */
void traffic_event(const Run *run, const Message *event, const char *program);
void traffic_question(const Run *run, const Message *question, const char *program);
