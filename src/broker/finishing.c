#include "broker/finishing.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/syscall.h>

#include "base/message.h"
#include "box/listener.h"
#include "broker/answer.h"
#include "broker/kin.h"

typedef struct {
    struct seccomp_notif call;
    Errand errand;
} Waiting;

struct Finisher {
    int listener, calls, own[2];
    Sockets *sockets;
    pthread_mutex_t turn;
    Map waiting; /* by the call's id */
};

static Waiting *take(Finisher *finisher, const char *id) {
    pthread_mutex_lock(&finisher->turn);
    Waiting *waiting = map_get(&finisher->waiting, id);
    map_remove(&finisher->waiting, id);
    pthread_mutex_unlock(&finisher->turn);
    return waiting;
}

static void finish(Finisher *finisher, Waiting *waiting, int refusal) {
    Errand *errand = &waiting->errand;
    bool connects = waiting->call.data.nr == SYS_connect, joins = connects && !finisher->sockets;
    if (refusal)
        answer_result(finisher->listener, waiting->call.id, refusal);
    else if (joins)
        answer_when_connected(finisher->listener, &waiting->call, errand->joining);
    else if (connects)
        sockets_dial(finisher->sockets, finisher->listener, waiting->call.id, errand->dial);
    else if (errand->course.file >= 0)
        steering_run(finisher->listener, &waiting->call, errand->course);
    else
        answer_go_on(finisher->listener, waiting->call.id);
    if (refusal)
        close_fd(joins      ? &errand->joining.socket
                 : connects ? &errand->dial.socket
                            : &errand->course.file);
    if (refusal && joins)
        close_fd(&errand->joining.file);
    free(waiting);
}

static void *run(void *owner) {
    Finisher *finisher = owner;
    for (;;) {
        POOL_SCOPE;
        AUTO_MESSAGE Message word = {0};
        struct pollfd waits[] = {{finisher->calls, POLLIN, 0}, {finisher->own[0], POLLIN, 0}};
        if (poll(waits, COUNT(waits), -1) <= 0)
            continue;
        if (!message_receive(waits[!waits[0].revents].fd, &word)) {
            if (errno != EPIPE) /* a caller would wait for the lost word */
                (finisher->sockets ? kin_end_box : _exit)(125);
            return NULL; /* init ends the box */
        }
        Waiting *waiting = take(finisher, message_text(&word, 0));
        if (waiting)
            finish(finisher, waiting, (int)message_number(&word, 1));
    }
}

Finisher *finishing_start(int listener, int calls, Sockets *sockets) {
    Finisher *finisher = allocate(sizeof *finisher);
    pthread_t thread;
    *finisher = (Finisher){listener, calls, .sockets = sockets, PTHREAD_MUTEX_INITIALIZER};
    return channel_make(finisher->own) && !pthread_create(&thread, NULL, run, finisher) ? finisher
                                                                                        : NULL;
}

static int hand_over(FileRequest *request, Errand errand, const Texts *names) {
    Finisher *finisher = request->finisher;
    const char *id = number_field(request->call.id);
    Waiting *waiting = allocate(sizeof *waiting);
    *waiting = (Waiting){request->call, errand};
    pthread_mutex_lock(&finisher->turn);
    map_put(&finisher->waiting, id, waiting);
    pthread_mutex_unlock(&finisher->turn);
    if (!(names ? listener_pass_on(finisher->calls, &request->call, *names)
                : message_send(finisher->own[1], 1, TEXTS(id))))
        finish(finisher, take(finisher, id), EAGAIN);
    return ANSWERED;
}

int finishing_after_word(FileRequest *request, Errand errand, Texts names) {
    return hand_over(request, errand, &names);
}

int finishing_now(FileRequest *request, Errand errand) {
    return hand_over(request, errand, NULL);
}
