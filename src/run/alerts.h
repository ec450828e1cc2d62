/* Tells the user that a question is waiting. No text from inside is part of it. */
#pragma once

#include "run/run.h"

/* A bell, a desktop notification and, under tmux, `hako watch` in a popup. */
void alerts_raise(const Run *run, const char *id, const char *kind);
