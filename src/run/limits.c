#include "run/limits.h"

#include <signal.h>
#include <sys/resource.h>

#include "base/loop.h"
#include "base/message.h"
#include "box/init_protocol.h"
#include "run/cgroup.h"
#include "run/log.h"
#include "run/summary.h"
#include "run/usage.h"

enum { SAMPLE_MS = 100, GRACE_MS = 2000 };

static struct {
    Timer time, sample;
    const char *cgroup;
    bool reached;
    SettingId which;
} limits;

static uint64_t limit_of(const Run *run, SettingId id) {
    return policy_number(&run->request->policy, id);
}

/* The kernel does not hold its own root to RLIMIT_NPROC, under whatever uid it goes here. */
static bool is_exempt_from_rlimits(void) {
    struct stat info;
    return stat("/proc/version", &info) == 0 && info.st_uid == geteuid();
}

const char *limits_method(const Policy *policy, SettingId limit) {
    if (limit == LIMITS_TIME)
        return "by the supervisor's clock";
    if (cgroup_find(policy))
        return "by cgroup v2";
    return limit == LIMITS_PROCESSES && !is_exempt_from_rlimits()
               ? "by an rlimit, since no cgroup is delegated: starting one more fails"
               : "approximately, since no cgroup is delegated: the supervisor measures ten times a "
                 "second";
}

static void reach(SettingId which) {
    if (!limits.reached)
        limits.which = which;
    limits.reached = true;
}

static void on_grace_over(void *unused) {
    (void)unused;
    loop_stop();
}

static void on_time(void *owner) {
    const Run *run = owner;
    reach(LIMITS_TIME);
    ignore(message_send(run->box.commands, INIT_SIGNAL_ALL, TEXTS(number_field(SIGTERM))));
    timer_start(&limits.time, GRACE_MS, on_grace_over, NULL);
}

static void on_sample(void *owner) {
    const Run *run = owner;
    uint64_t memory = limit_of(run, LIMITS_MEMORY), processes = limit_of(run, LIMITS_PROCESSES);
    int root = run->box.root.root;
    bool too_many = processes && usage_tasks(root) > processes;
    if (too_many || (memory && usage_memory(root, memory) > memory)) {
        reach(too_many ? LIMITS_PROCESSES : LIMITS_MEMORY);
        loop_stop();
    }
    timer_start(&limits.sample, SAMPLE_MS, on_sample, owner);
}

/* The kernel counts a user's processes for each user namespace, so this counts only the box's. */
static bool limit_processes(pid_t init, uint64_t processes) {
    struct rlimit now, wanted = {processes + 1, processes + 1};
    return (getrlimit(RLIMIT_NPROC, &now) == 0 && now.rlim_max <= processes) ||
           prlimit(init, RLIMIT_NPROC, &wanted, NULL) == 0 ||
           fail_errno("cannot limit the processes");
}

bool limits_start(Run *run) {
    const Policy *policy = &run->request->policy;
    uint64_t memory = limit_of(run, LIMITS_MEMORY), processes = limit_of(run, LIMITS_PROCESSES);
    if (limit_of(run, LIMITS_TIME))
        timer_start(&limits.time, (int64_t)limit_of(run, LIMITS_TIME), on_time, run);
    if (!memory && !processes)
        return true;
    const char *parent = cgroup_find(policy);
    if (parent)
        return (limits.cgroup = cgroup_enter(parent, policy, run->box.pid));
    if (memory || is_exempt_from_rlimits())
        timer_start(&limits.sample, SAMPLE_MS, on_sample, run);
    return !processes || limit_processes(run->box.pid, processes);
}

uint64_t limits_last_moment(const Run *run) {
    return limit_of(run, LIMITS_TIME) ? limit_of(run, LIMITS_TIME) + GRACE_MS : 0;
}

void limits_stop(Run *run) {
    if (limits.cgroup) {
        /* Both also count what the machine or a cgroup further up has done. */
        if (limit_of(run, LIMITS_MEMORY) &&
            cgroup_count(limits.cgroup, "memory.events", "oom_kill"))
            reach(LIMITS_MEMORY);
        if (limit_of(run, LIMITS_PROCESSES) && cgroup_count(limits.cgroup, "pids.events", "max"))
            summary_note(
                "the process limit kept some processes from starting; --processes raises it");
        cgroup_remove(limits.cgroup);
    }
    if (timer_active(&limits.time) && limits.time.due <= now_ms())
        reach(LIMITS_TIME); /* init ended the box while hako was stopped */
    if (!limits.reached)
        return;
    const Item *item = policy_item(&run->request->policy, limits.which);
    run->status = STATUS_LIMIT;
    log_event((LogEvent){
        "limit", json_pack("{ss so}", "limit", settings[limits.which].key, "text",
                           json_text(text_format("%s = %s ended the run",
                                                 settings[limits.which].key, item->text)))});
    notice("the run was ended by its %s limit of %s (%s)",
           text_after(settings[limits.which].key, "limits."), item->text, item->origin);
}
