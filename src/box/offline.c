#include "box/offline.h"

#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>

#include "base/message.h"
#include "box/mounts.h"
#include "confine/box_calls.h"
#include "confine/identity.h"
#include "confine/landlock.h"

enum { OFFLINE_STATUS = 1, OFFLINE_FAILED, OFFLINE_DENIED };

#define SYSTEM_PATHS                                                                               \
    "/usr /bin /lib /lib64 /nix/store /gnu/store /home/linuxbrew/.linuxbrew /etc/ld.so.cache "     \
    "/etc/alternatives /etc/localtime /etc/passwd"

Mounts offline_mounts(const Place *place, const char *program) {
    Request request = {.place = *place};
    Plan plan = {.request = &request};
    const char *prefix = path_parent(path_parent(path_resolve_partly(program, NULL))),
               *why = path_name(program);
    Texts paths = text_split(SYSTEM_PATHS, ' '), own = TEXTS("bin", "lib", "libexec");
    EACH (folder, own)
        PUSH(&paths, path_join(prefix, *folder));
    PUSH(&paths, program);
    EACH (path, paths)
        plan_offer(&plan, *path, why);
    PUSH(&plan.mounts, (Mount){MOUNT_SHARE, "/dev/null", "/dev/null", .device = true, .why = why});
    PUSH(&plan.mounts, (Mount){MOUNT_TEMP, "/tmp", .writable = true, .why = why});
    return plan.mounts;
}

static bool enter_bare_box(Mounts mounts) {
    LandlockRules rules = {0};
    int abi = landlock_abi(), ruleset;
    EACH (mount, mounts)
        if (mount->kind == MOUNT_SHARE)
            PUSH(&rules, (LandlockRule){mount->source, true, mount->writable || mount->device});
    return (abi >= LANDLOCK_FILES_ABI || fail("there are neither namespaces nor Landlock")) &&
           prctl(PR_SET_DUMPABLE, 0) == 0 && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
           identity_drop_capabilities() &&
           landlock_box_rules(abi, -1, rules, abi >= LANDLOCK_SCOPES_ABI, &ruleset) &&
           landlock_enter(ruleset) &&
           box_calls_enter((BoxCalls){.offline = true, .bare = true}, NULL);
}

/* Ubuntu lets the namespaces be made, and then refuses every use of them. */
static bool enter_box(Mounts mounts, bool *denied) {
    Identity user = {geteuid(), getegid()};
    BoxRoot root;
    if (unshare(CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWIPC) < 0) {
        *denied = errno == EPERM || errno == EACCES || errno == ENOSYS || errno == ENOSPC;
        return fail_errno("cannot make its namespaces");
    }
    if (!identity_map(user, user) || prctl(PR_SET_DUMPABLE, 0) < 0 || !mounts_begin(&root)) {
        *denied = errno == EPERM || errno == EACCES;
        return false;
    }
    return mounts_enter(mounts, &(System){0}, &root) && identity_drop_privileges() &&
           box_calls_enter((BoxCalls){.offline = true}, NULL);
}

/* This copy of hako stays outside the new pid namespace, where the program cannot name it. */
static _Noreturn void keep(Mounts mounts, const Program *program, bool bare, int channel) {
    bool denied = false, detached = (program->outlives || prctl(PR_SET_PDEATHSIG, SIGKILL) == 0) &&
                                    (!program->own_session || setsid() >= 0);
    Program inside = *program;
    inside.outlives = false;
    pid_t pid = detached && (bare ? enter_bare_box(mounts) : enter_box(mounts, &denied))
                    ? process_start(&inside)
                    : -1;
    _exit(pid > 0 ? !message_send(channel, OFFLINE_STATUS,
                                  TEXTS(number_field((uint64_t)process_wait(pid))))
                  : !message_send(channel, denied ? OFFLINE_DENIED : OFFLINE_FAILED,
                                  TEXTS(text_copy(error_text()))));
}

static bool is_overdue(int channel, int seconds) {
    int ready = 1;
    while (seconds && (ready = poll(&(struct pollfd){channel, POLLIN, 0}, 1, seconds * 1000)) < 0 &&
           errno == EINTR)
        continue;
    return !ready;
}

static int run(Mounts mounts, const Program *program, int seconds, bool bare) {
    int ends[2];
    if (!channel_make(ends))
        return -1;
    AUTO_CLOSE int ours = ends[0], theirs = ends[1];
    AUTO_MESSAGE Message result = {0};
    pid_t keeper = fork();
    if (keeper == 0)
        keep(mounts, program, bare, theirs);
    close_fd(&theirs);
    if (keeper < 0)
        error_set_errno("cannot start a process");
    else if (is_overdue(ours, seconds) && kill(keeper, SIGKILL) == 0)
        error_set("it did not end within %d seconds", seconds);
    else if (message_receive(ours, &result) && result.type != OFFLINE_STATUS)
        error_adopt(message_text(&result, 0));
    if (keeper > 0)
        process_wait(keeper);
    if (result.type == OFFLINE_STATUS)
        return (int)message_number(&result, 0);
    error_prefix("cannot run %s in a box", program->program);
    return result.type == OFFLINE_DENIED ? OFFLINE_NO_NAMESPACES : -1;
}

int offline_run(Mounts mounts, const Program *program, int seconds) {
    return run(mounts, program, seconds, false);
}

int offline_run_bare(Mounts mounts, const Program *program, int seconds) {
    return run(mounts, program, seconds, true);
}
