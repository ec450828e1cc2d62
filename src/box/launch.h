/* Starts a box: init in new namespaces, which then builds the plan around itself. */
#pragma once

#include "box/loopback.h"
#include "box/mounts.h"

typedef struct {
    pid_t pid; /* of init, as the host sees it */
    int pidfd;
    pid_t starter;        /* of a bare box: the part of init that is inside the wall */
    const char *folder;   /* of a bare box: its own, in the state folder */
    bool is_bare;         /* it has no namespaces, so init has to end the others */
    bool broker_finishes; /* the calls that it passes on: see broker/finishing.h */
    int channel;          /* to init: see init_protocol.h */
    int commands;         /* to whatever starts the commands: init, or a stronger wall */
    int socket_channel;   /* to init, for the gateway */
    int listener;         /* for trapped calls, or -1 */
    int questions, calls; /* from the broker, or -1: see protocol/broker.h and box/listener.h */
    BoxRoot root;
    BoxSockets sockets; /* -1 on the host's network */
} Box;

/* Starts init, which then waits for its plan. It ends when the calling thread does. The caller
 * must have no other thread yet. */
MUST_USE bool box_open(bool is_bare, const char *state, Box *out);
/* Sends init the plan, and returns while the box is being built. */
MUST_USE bool box_launch(const Plan *plan, Box *box);
/* Waits until the box stands. On failure there is no box. */
MUST_USE bool box_await(Box *box);
/* Ends every process of the box, and waits until they are gone. */
void box_end(Box *box);
