/* One trapped call, and what the broker knows while it performs it. */
#pragma once

#include <linux/seccomp.h>

#include "broker/areas.h"
#include "broker/pace.h"
#include "broker/signs.h"

/* A call's result is 0, an errno, or one of these. */
enum {
    ANSWERED = -1, /* with a descriptor, or left to a thread */
    AGAIN = -2,    /* something has changed since it was looked at */
    NEEDS_RULES = -3,
    NEEDS_WALK = -4,
};

typedef struct {
    struct seccomp_notif call;
    Pace pace;
    int listener, questions;
    int lock; /* see judging.c */
    bool locked;
    struct LastCaller {
        uint32_t thread;
        int pidfd; /* -1 before Linux 6.9 */
    } * last_caller;
    Areas *areas;
    const Rules *rules; /* NULL until they have been fetched */
    Map *announced;     /* git folders whose first change the supervisor has heard of */
    Signs signs;
    Map *pid_files;            /* that the box has made */
    Map *left_out;             /* folders in which no checkpoint covers anything */
    struct Finisher *finisher; /* NULL unless it performs connects */
    /* Of a bare box. */
    Map *terminals;     /* that it has made: by number, a descriptor of the node */
    pid_t starter;      /* of its commands, which it can no more signal than a pid 1 */
    Map *scripts;       /* see steering_script */
    uint64_t held_back; /* see kin_let_go */
    struct Sockets *sockets;
    struct Segments *segments;
    bool touched; /* the supervisor waits to hear how a change has ended */
    bool has_asked;
    uint64_t removed_names, copied_names; /* from the latest verdict */
    int last_dir;                         /* of the call's latest lookup */
    const char *last_path;
    int64_t making_until_ms;
} FileRequest;
