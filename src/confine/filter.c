#include "confine/filter.h"

#include <errno.h>
#include <linux/audit.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/doubt.h"
#include "base/memory.h"
#include "base/process.h"

#if defined(__x86_64__)
#define OWN_ARCHITECTURE AUDIT_ARCH_X86_64
#elif defined(__aarch64__)
#define OWN_ARCHITECTURE AUDIT_ARCH_AARCH64
#else
#error "hako supports x86-64 and arm64"
#endif

enum {
    WAIT_KILLABLE = 1 << 5,  /* Linux 5.19: no signal interrupts a call that is being judged */
    RESTART_UNSEEN = 1 << 6, /* Linux 7.4: nor one that the supervisor has not received yet */
};

ACTION(allowed, ALLOW);
ACTION(unknown, REFUSE(ENOSYS));

typedef struct {
    unsigned first;
    const Action *action;
} Range;
typedef LIST(struct sock_filter) Code;

void filter_allow(Filter *filter, const short *calls, size_t count) {
    for (size_t i = 0; i < count; i++)
        filter->of[calls[i]] = &allowed;
}

static bool add_search(Code *program, const Range *ranges, size_t count) {
    if (count == 1) {
        for (size_t i = 0; i < ranges->action->size; i++)
            PUSH(program, ranges->action->code[i]);
        return true;
    }
    size_t half = count / 2, branch = program->count;
    PUSH(program,
         (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, ranges[half].first, 0, 0));
    TRY(add_search(program, ranges, half));
    size_t distance = program->count - branch - 1;
    if (distance > 255)
        return fail("the seccomp filter has outgrown its jumps");
    program->at[branch].jt = (unsigned char)distance;
    return add_search(program, ranges + half, count - half);
}

static bool compile(const Filter *filter, Code *program) {
    static const struct sock_filter start[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, arch)),
        SKIP_IF_EQUAL(OWN_ARCHITECTURE, 1),
        REFUSE(ENOSYS),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
    };
    for (size_t i = 0; i < COUNT(start); i++)
        PUSH(program, start[i]);
    LIST(Range) ranges = {0};
    for (unsigned call = 0; call <= FILTER_CALLS; call++) { /* the last range holds x32's too */
        const Action *action =
            call < FILTER_CALLS && filter->of[call] ? filter->of[call] : &unknown;
        if (!ranges.count || ranges.at[ranges.count - 1].action != action)
            PUSH(&ranges, (Range){call, action});
    }
    return add_search(program, ranges.at, ranges.count);
}

bool filter_install(const Filter *filter, int *listener) {
    POOL_SCOPE;
    Code program = {0};
    TRY(compile(filter, &program));
    struct sock_fprog code = {(unsigned short)program.count, program.at};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return fail_errno("cannot drop the right to new privileges");
    unsigned long flags =
        SECCOMP_FILTER_FLAG_SPEC_ALLOW | (listener ? SECCOMP_FILTER_FLAG_NEW_LISTENER : 0);
    static const unsigned wishes[] = {WAIT_KILLABLE | RESTART_UNSEEN, WAIT_KILLABLE, 0};
    size_t wish = listener ? 0 : COUNT(wishes) - 1;
    long result;
    do
        result = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags | wishes[wish], &code);
    while (result < 0 && errno == EINVAL && ++wish < COUNT(wishes));
    if (result < 0)
        return fail_errno("cannot install the seccomp filter");
    if (listener)
        *listener = (int)result;
    return true;
}

/* The kernel checks the flags before it reads the filter. A doubt must not weaken the box. */
static bool knows_flag(unsigned flag) {
    return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER | flag,
                   NULL) < 0 &&
           (errno == EFAULT || doubt_follows(errno));
}

bool filter_can_wait_unbroken(void) {
    return knows_flag(WAIT_KILLABLE);
}

bool filter_restarts_unseen_calls(void) {
    return knows_flag(RESTART_UNSEEN);
}

bool filter_can_listen(void) {
    if (prctl(PR_GET_SECCOMP) == 0)
        return true;
    struct sock_fprog code = {1, &(struct sock_filter)ALLOW};
    pid_t trial = fork();
    if (trial == 0)
        _exit(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
              syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER,
                      &code) < 0 &&
              errno == EBUSY);
    return trial < 0 || process_wait(trial) != 1; /* in doubt, the box fails to start */
}
