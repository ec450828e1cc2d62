#include "broker/broker.h"

#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "base/message.h"
#include "box/listener.h"
#include "broker/answer.h"
#include "broker/bare.h"
#include "broker/binding.h"
#include "broker/connecting.h"
#include "broker/finishing.h"
#include "broker/judging.h"
#include "broker/kin.h"
#include "broker/listing.h"
#include "broker/naming.h"
#include "broker/opening.h"
#include "broker/process.h"
#include "broker/segments.h"
#include "confine/box_calls.h"

/* Each takes a race with the host, such as an editor's save. */
enum { TRIES_MAX = 100 };

struct Broker {
    int64_t awake_until;
    sem_t serving;
    Mounts mounts;
    Areas areas;
    Map announced, left_out, pid_files, terminals, scripts;
    Table *table;
    int calls;
    bool connects;
    struct LastCaller last_caller;
    FileRequest request;
};

static int perform(FileRequest *request) {
    const __u64 *words = request->call.data.args;
    int first = (int)words[0];
    Name at = {first, words[1]};
    switch (request->call.data.nr) {
    case SYS_openat:
        return opening_open(request, first, process_text(request, words[1]), (int)words[2],
                            (mode_t)words[3]);
    case SYS_mkdirat:
        return naming_make_folder(request, at, (mode_t)words[2]);
    case SYS_mknodat:
        return naming_make_node(request, at, (uint16_t)words[2], (unsigned)words[3]);
    case SYS_symlinkat:
        return naming_make_link(request, words[0], (Name){(int)words[1], words[2]});
    case SYS_linkat:
        return naming_link(request, at, (Name){(int)words[2], words[3]}, (int)words[4]);
    case SYS_unlinkat:
        return naming_remove(request, at, (int)words[2]);
    case SYS_renameat:
    case SYS_renameat2:
        return naming_rename(request, at, (Name){(int)words[2], words[3]},
                             request->call.data.nr == SYS_renameat ? 0 : (unsigned)words[4]);
    case SYS_getdents64:
        return listing_read(request, first, words[1], (unsigned)words[2]);
    case SYS_bind:
        return binding_bind(request, first, words[1], (unsigned)words[2]);
    case SYS_truncate:
        return opening_truncate(request, (Named){AT_FDCWD, true, words[0]}, (off_t)words[1]);
    case SYS_fchmod:
        return opening_set_mode(request, (Named){first}, (mode_t)words[1]);
    case SYS_fchmodat:
    case CALL_FCHMODAT2:
        return opening_set_mode(request,
                                (Named){first, true, words[1],
                                        request->call.data.nr == SYS_fchmodat ? 0 : (int)words[3]},
                                (mode_t)words[2]);
    case SYS_setxattr:
        return opening_set_attribute(request, (Named){AT_FDCWD, true, words[0]});
    case SYS_lsetxattr:
        return opening_set_attribute(request,
                                     (Named){AT_FDCWD, true, words[0], AT_SYMLINK_NOFOLLOW});
    case SYS_fsetxattr:
        return opening_set_attribute(request, (Named){first});
#ifdef __x86_64__
    case SYS_open:
        return opening_open(request, AT_FDCWD, process_text(request, words[0]), (int)words[1],
                            (mode_t)words[2]);
    case SYS_creat:
        return opening_open(request, AT_FDCWD, process_text(request, words[0]),
                            O_WRONLY | O_CREAT | O_TRUNC, (mode_t)words[1]);
    case SYS_mkdir:
        return naming_make_folder(request, (Name){AT_FDCWD, words[0]}, (mode_t)words[1]);
    case SYS_mknod:
        return naming_make_node(request, (Name){AT_FDCWD, words[0]}, (uint16_t)words[1],
                                (unsigned)words[2]);
    case SYS_symlink:
        return naming_make_link(request, words[0], (Name){AT_FDCWD, words[1]});
    case SYS_link:
        return naming_link(request, (Name){AT_FDCWD, words[0]}, (Name){AT_FDCWD, words[1]}, 0);
    case SYS_unlink:
    case SYS_rmdir:
        return naming_remove(request, (Name){AT_FDCWD, words[0]},
                             request->call.data.nr == SYS_rmdir ? AT_REMOVEDIR : 0);
    case SYS_rename:
        return naming_rename(request, (Name){AT_FDCWD, words[0]}, (Name){AT_FDCWD, words[1]}, 0);
    case SYS_chmod:
        return opening_set_mode(request, (Named){AT_FDCWD, true, words[0]}, (mode_t)words[1]);
#endif
    default: /* tell_awake has done all that such a call is trapped for */
        if (!box_calls_only_copies(request->call.data.nr))
            return ENOSYS;
        return answer_by_kernel(request);
    }
}

/* Python tries to cache each module that it imports, which is not worth a question each. */
static void tell_read_only(FileRequest *request) {
    SPOT(spot);
    if (request->last_path && !strstr(request->last_path, "__pycache__") &&
        !lookup(request, request->last_dir, request->last_path, NULL, &spot) &&
        spot.area == AREA_PLAIN)
        judging_tell(request, ASK_READ_ONLY, &spot, "");
}

/* A bare box's lookup needs the whole path of the folder that it starts from. */
static void tell_too_long(FileRequest *request) {
    Texts names = text_split(request->last_path ? request->last_path : "", '/');
    EACH (name, names)
        if (strlen(*name) > NAME_MAX)
            return;
    if (names.count)
        ignore(judging_ask(request, ASK_TOO_LONG, &(Spot){.path = names.at[names.count - 1]},
                           (Particulars){0}));
}

static bool is_the_supervisors(int call) {
    return call == SYS_execve || call == SYS_execveat || call == SYS_connect ||
           call == SYS_fallocate;
}

static int pass_on(Broker *broker) {
    FileRequest *request = &broker->request;
    const __u64 *words = request->call.data.args;
    int call = request->call.data.nr;
    if (call == SYS_connect && request->finisher)
        return connecting_connect(request, (int)words[0], words[1], (unsigned)words[2]);
    int result =
        call == SYS_execve ? opening_may_run(request, (Named){AT_FDCWD, true, words[0]})
        : call == SYS_execveat
            ? opening_may_run(request, (Named){(int)words[0], true, words[1], (int)words[4]})
            : 0;
    return result              ? result
           : request->finisher ? finishing_after_word(request, (Errand){{-1}}, (Texts){0})
           : listener_pass_on(broker->calls, &request->call, (Texts){0}) ? ANSWERED
                                                                         : EAGAIN;
}

/* They live in the pool. Without them no call can be judged, so the box ends. */
static void fetch_rules(Broker *broker, bool after_walk, Rules *out) {
    FileRequest *request = &broker->request;
    AUTO_MESSAGE Message reply = {0};
    if (!message_send(request->questions, ASK_RULES, TEXTS("", "", after_walk ? "1" : "")) ||
        !message_receive(request->questions, &reply) || reply.type != VERDICT_NEW_RULES ||
        !reply.fd_count)
        kin_give_up(&broker->request);
    close_fd(&request->lock);
    request->lock = message_take_fd(&reply, 0);
    concern_unpack(reply.fields, out, broker->areas.shares);
    request->rules = out;
}

/* The supervisor does not look at the disks, or count a bare box's processes, while the box sleeps.
 */
static void tell_awake(Broker *broker) {
    if (now_ms() < broker->awake_until)
        return;
    broker->awake_until = now_ms() + AWAKE_MS;
    ignore(judging_ask(&broker->request, ASK_AWAKE, &(Spot){.path = ""}, (Particulars){0}));
}

/* Gives NEEDS_RULES or NEEDS_WALK, with that call still to be done. */
static int serve_calls(Broker *broker, bool has_call) {
    FileRequest *request = &broker->request;
    for (int tries = 0;; tries++) {
        POOL_SCOPE;
        if (!has_call) {
            request->call = (struct seccomp_notif){0};
            tries = 0;
            int received = ioctl(request->listener, SECCOMP_IOCTL_NOTIF_RECV, &request->call);
            kin_let_go(request);
            if (received < 0)
                continue;
            pace_note(&request->pace, (pid_t)request->call.pid);
        }
        request->last_path = NULL;
        tell_awake(broker);
        int result = broker->table ? bare_perform(request) : NOT_BARE;
        if (result == NOT_BARE)
            result = is_the_supervisors(request->call.data.nr) ? pass_on(broker) : perform(request);
        judging_done(request, false);
        judging_end(request);
        if (result == EROFS)
            tell_read_only(request);
        if (result == ENAMETOOLONG && broker->table)
            tell_too_long(request);
        if (result == NEEDS_RULES || result == NEEDS_WALK)
            return result;
        has_call = result == AGAIN && tries < TRIES_MAX;
        if (!has_call && result != ANSWERED)
            answer_result(request->listener, request->call.id, result < 0 ? EBUSY : result);
    }
}

static void *run(void *owner) {
    Broker *broker = owner;
    /* The umask is set for each caller. In a bare box, no command comes from this process. */
    if ((!broker->table && unshare(CLONE_FS) < 0) || sem_wait(&broker->serving) < 0 ||
        !areas_open(broker->mounts, broker->table, &broker->areas) ||
        (broker->connects &&
         !(broker->request.finisher =
               finishing_start(broker->request.listener, broker->calls, broker->request.sockets))))
        kin_give_up(&broker->request);
    for (int need = serve_calls(broker, false);;) {
        POOL_SCOPE;
        Rules rules;
        fetch_rules(broker, need == NEEDS_WALK, &rules);
        need = serve_calls(broker, true);
    }
}

Broker *broker_open(Mounts mounts, bool connects) {
    Broker *broker = allocate(sizeof *broker);
    broker->connects = connects;
    broker->request = (FileRequest){.lock = -1,
                                    .last_caller = &broker->last_caller,
                                    .areas = &broker->areas,
                                    .announced = &broker->announced,
                                    .pid_files = &broker->pid_files,
                                    .left_out = &broker->left_out};
    broker->last_caller.pidfd = -1;
    broker->awake_until = now_ms() + AWAKE_MS;
    broker->mounts.at = allocate(mounts.count * sizeof(Mount));
    EACH (mount, mounts)
        if (mount->kind < MOUNT_LINK && !mount->device)
            broker->mounts.at[broker->mounts.count++] =
                (Mount){mount->kind, duplicate(mount->target), .judged = mount->judged,
                        .layered = mount->layered};
    sem_init(&broker->serving, 0, 0);
    return broker;
}

void broker_be_bare(Broker *broker, Table *table, struct Sockets *sockets, pid_t starter) {
    broker->request.starter = starter;
    broker->table = table;
    broker->request.sockets = sockets;
    broker->request.segments = segments_open();
    broker->request.terminals = &broker->terminals;
    broker->request.scripts = &broker->scripts;
}

bool broker_start(Broker *broker) {
    pthread_t thread;
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    errno = pthread_create(&thread, NULL, run, broker);
    sigaddset(&before, SIGURG); /* it interrupts the broker's waiting threads alone */
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return !errno || fail_errno("cannot start the file broker");
}

void broker_serve(Broker *broker, int listener, int questions, int calls) {
    broker->request.listener = listener;
    broker->request.questions = questions;
    broker->calls = calls;
    sem_post(&broker->serving);
}
