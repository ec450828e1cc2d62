#include "box/listener.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "base/doubt.h"
#include "base/message.h"

/* Linux 6.6: caller and supervisor hand the processor straight to each other. */
#define SET_LISTENER_FLAGS SECCOMP_IOW(4, __u64)
enum { WAKE_ON_SAME_PROCESSOR = 1 };

Listener *listener_open(int fd, int calls, bool is_bare, bool by_broker) {
    Listener *listener = NEW(Listener);
    *listener = (Listener){fd, calls, .is_bare = is_bare, by_broker};
    if (fd >= 0)
        ioctl(fd, SET_LISTENER_FLAGS, WAKE_ON_SAME_PROCESSOR);
    return listener;
}

enum { PASSED_ID, PASSED_NUMBER, PASSED_ARGUMENTS };

/* The two know the caller by different numbers. The kernel translates that of a file's owner. */
bool listener_pass_on(int calls, const Call *call, Texts names) {
    AUTO_CLOSE int owned = eventfd(0, EFD_CLOEXEC);
    Texts fields = TEXTS(number_field(call->id), number_field((uint64_t)call->data.nr));
    for (size_t i = 0; i < COUNT(call->data.args); i++)
        PUSH(&fields, number_field(call->data.args[i]));
    EACH (name, names)
        PUSH(&fields, *name);
    return fcntl(owned, F_SETOWN_EX, &(struct f_owner_ex){F_OWNER_TID, (pid_t)call->pid}) == 0 &&
           message_send_fds(calls, 1, fields, &owned, 1);
}

static bool receive_passed(Listener *listener, Call *out) {
    AUTO_MESSAGE Message message = {0};
    struct f_owner_ex owner;
    TRY(message_receive(listener->calls, &message));
    out->id = message_number(&message, PASSED_ID);
    if (!message.fd_count || fcntl(message.fds[0], F_GETOWN_EX, &owner) < 0 || owner.pid <= 0) {
        listener_answer(listener, out->id, EAGAIN); /* if the caller is still there */
        errno = ENOENT;
        return false;
    }
    out->pid = (uint32_t)owner.pid;
    out->data.nr = (int)message_number(&message, PASSED_NUMBER);
    for (size_t i = 0; i < COUNT(out->data.args); i++)
        out->data.args[i] = message_number(&message, PASSED_ARGUMENTS + i);
    listener->names = message_rest(&message, PASSED_ARGUMENTS + COUNT(out->data.args));
    return true;
}

bool listener_receive(Listener *listener, Call *out) {
    *out = (Call){0};
    TRY(listener->calls >= 0 ? receive_passed(listener, out)
                             : ioctl(listener->fd, SECCOMP_IOCTL_NOTIF_RECV, out) == 0);
    listener->exec_count += out->data.nr == SYS_execve || out->data.nr == SYS_execveat;
    return true;
}

void listener_answer(const Listener *listener, uint64_t token, int result) {
    struct seccomp_notif_resp reply = {
        .id = token,
        .error = result > 0 ? -result : 0,
        .flags = result == TRAP_CONTINUE ? SECCOMP_USER_NOTIF_FLAG_CONTINUE : 0};
    Texts word = TEXTS(number_field(token), number_field((uint64_t)-reply.error));
    while ((listener->by_broker ? !message_send(listener->calls, 1, word)
                                : ioctl(listener->fd, SECCOMP_IOCTL_NOTIF_SEND, &reply) < 0) &&
           doubt_follows(errno))
        usleep(1000); /* the caller would wait for ever */
}

bool listener_still_waits(const Listener *listener, const Call *call) {
    return ioctl(listener->fd, SECCOMP_IOCTL_NOTIF_ID_VALID, &call->id) == 0;
}
