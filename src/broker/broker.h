/* The file broker: a thread of init that performs each open and each change of a name for the box.
 * It acts on its own copy of the path, with the box's rights and in the box's namespaces, so what
 * was judged is what is done. About a masked or guarded path it asks the supervisor. */
#pragma once

#include "box/table.h"

typedef struct Broker Broker;

/* It copies what it needs of the plan's mounts, and lives as long as init. With `connects`, it
 * performs those calls too. */
Broker *broker_open(Mounts mounts, bool connects);
struct Sockets;
/* For a box without namespaces. */
void broker_be_bare(Broker *broker, Table *table, struct Sockets *sockets, pid_t starter);
/* Starts the thread, from within the box's Landlock domain and before any call is trapped. */
MUST_USE bool broker_start(Broker *broker);
/* It takes the listener, and its ends of the channels for questions and for passed calls. */
void broker_serve(Broker *broker, int listener, int questions, int calls);
