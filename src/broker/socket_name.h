/* The broker's copy of a socket's address. */
#pragma once

#include <sys/socket.h>
#include <sys/un.h>

typedef union {
    struct sockaddr any;
    struct sockaddr_un local;
    char bytes[sizeof(struct sockaddr_storage) + 1]; /* so that a path always ends */
} SocketName;

/* A connect that is to be performed. */
typedef struct {
    int socket, file; /* the name leads to `file`, unless that is -1 */
    SocketName name;
    socklen_t size;
} Joining;
