/* A thread beside a broker that performs connects. It finishes the calls that can take a while, and
 * those that wait for the supervisor's word, which then never lets a call go on by itself. */
#pragma once

#include "broker/socket_name.h"
#include "broker/sockets.h"
#include "broker/steering.h"

typedef struct Finisher Finisher;

typedef struct {
    Course course;   /* of a change of folder or program */
    Dial dial;       /* of a bare box's connect */
    Joining joining; /* of any other's */
} Errand;

/* `calls` is the channel of box/listener.h. Only a bare box has `sockets`. */
MUST_USE Finisher *finishing_start(int listener, int calls, Sockets *sockets);
/* Both take the errand's descriptors, and give a call's result. `names` go to the supervisor. */
int finishing_after_word(FileRequest *request, Errand errand, Texts names);
int finishing_now(FileRequest *request, Errand errand);
