/* A program that is about to start in the box: its line in the log, and the command rules. */
#pragma once

#include "run/run.h"

typedef struct {
    uint64_t token; /* of the trapped call */
    pid_t pid;
    const char *path, *folder; /* as the box sees them */
    Texts words;
    bool whole; /* all of its words could be read */
} Launching;

/* Answers the call, now or once the user has. */
void programs_judge(const Run *run, const Launching *program);
