#include "calls/traps.h"

#include <errno.h>
#include <netinet/in.h>
#include <signal.h>
#include <sys/syscall.h>

#include "base/loop.h"
#include "calls/host_sockets.h"
#include "calls/set_id.h"

typedef struct {
    Judges of;
    Watch watch;
} Traps;

static bool hold_connect(const Judges *judges, const Call *call) {
    struct sockaddr_in6 name;
    Address address;
    uint16_t port;
    return !judges->listener->names.count &&
           address_from_socket(caller_memory(call, call->data.args[1], &name, sizeof name),
                               &address, &port) &&
           listener_still_waits(judges->listener, call) &&
           network_before_connect(judges->network, call, address, port);
}

static int judge_unix_connect(const Judges *judges, const Call *call) {
    const Plan *plan = judges->files.plan;
    Texts held = judges->listener->names;
    AUTO_CLOSE int file = held.count ? host_socket_held(judges->init, held.at[0])
                          : plan->traps_sockets && !judges->listener->by_broker
                              ? host_socket_named(call)
                              : -1;
    const char *real = file < 0 ? NULL : host_socket_path(plan, judges->init, file);
    if (!real)
        return file < 0 && held.count ? EAGAIN : TRAP_CONTINUE;
    summary_refused(judges->files.summary,
                    (Refusal){place_short(&plan->request->place, real),
                              "it is a socket of the host's",
                              text_format("--socket %s", text_shell_word(real)), .told = true});
    return EACCES;
}

static int judge_allocating(const Judges *judges, const Call *call) {
    const __u64 *words = call->data.args;
    AUTO_CLOSE int file = caller_open(call, (int)words[0], "", 0);
    if (!listener_still_waits(judges->listener, call))
        return EINTR;
    bool is_valid = (int64_t)words[2] >= 0 && (int64_t)words[3] > 0;
    return !is_valid || limits_allow_allocating(judges->limits, file, words[2], words[3])
               ? TRAP_CONTINUE
               : ENOSPC;
}

static int judge_at_once(const Judges *judges, const Call *call) {
    const CreatingCall *kind = seccomp_creating_call(call->data.nr);
    return set_id_is_asked(call)            ? file_calls_set_id(&judges->files, call)
           : kind                           ? file_calls_creating(&judges->files, call, kind)
           : call->data.nr == SYS_fallocate ? judge_allocating(judges, call)
           : call->data.nr == SYS_connect   ? judge_unix_connect(judges, call)
                                            : TRAP_CONTINUE;
}

/* A call that the broker has passed on, and that is lost, would wait for ever. */
static void after_failure(Traps *traps) {
    if (errno == EPIPE) {
        watch_stop(&traps->watch);
        /* A bare box's callers outlive the broker, and must not wait. Others know the number. */
        if (traps->of.listener->is_bare)
            dup3(traps->of.listener->calls, traps->of.listener->fd, O_CLOEXEC);
    } else if (errno == EPROTO) {
        summary_note(traps->of.files.summary, text_format("the run was ended: %s", error_text()));
        kill(traps->of.init, traps->of.listener->is_bare ? SIGTERM : SIGKILL);
    }
}

static void on_call(void *owner) {
    Traps *traps = owner;
    const Judges *judges = &traps->of;
    Call call;
    if (!(traps->watch.events & EPOLLIN))
        watch_stop(&traps->watch);
    else if (!listener_receive(judges->listener, &call))
        after_failure(traps);
    else if (call.data.nr == SYS_execve || call.data.nr == SYS_execveat)
        programs_judge(judges->programs, &call);
    else if (call.data.nr != SYS_connect || !hold_connect(judges, &call))
        listener_answer(judges->listener, call.id, judge_at_once(judges, &call));
}

void traps_start(Judges judges) {
    Traps *traps = NEW(Traps);
    traps->of = judges;
    if (judges.listener->fd >= 0)
        watch_directly(&traps->watch,
                       judges.listener->calls >= 0 ? judges.listener->calls : judges.listener->fd,
                       on_call, traps);
}
