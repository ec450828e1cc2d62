#include "limits/limits.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>

#include "base/loop.h"
#include "base/message.h"
#include "base/notice.h"
#include "box/amend.h"
#include "limits/cgroup.h"
#include "limits/disk.h"
#include "limits/idle.h"
#include "limits/usage.h"
#include "plan/wall.h"
#include "policy/ceiling.h"
#include "protocol/broker.h"
#include "protocol/init.h"
#include "record/log.h"
#include "record/summary.h"

enum { SAMPLE_MS = 100, DEFAULT_SAMPLE_MS = 1000, FIRST_LOOK_MS = 10, GRACE_MS = 2000 };
enum { DEFAULT_PROCESSES_MAX = 16384 };

struct Limits {
    const Request *request;
    const Box *box;
    Summary *summary;
    Limit processes;
    bool counts_processes, sums_memory; /* the kernel does not */
    const char *cgroup;
    Disk *disk;
    Timer time, sample, look;
    Timer awake; /* while it runs, the broker may perform calls that it does not tell of */
    int64_t calls_until_ms; /* the same, whether or not the disks may rest */
    bool started, reached;
    SettingId which;
    char *filling; /* the disk that the box was about to fill */
};

static uint64_t kernel_setting(const char *path) {
    const char *text = file_text(AT_FDCWD, path);
    return text ? strtoull(text, NULL, 10) : UINT64_MAX;
}

/* It leaves most of the machine's table, and half of the user's share, to everything else. */
static Limit default_processes(void) {
    struct rlimit own = {RLIM_INFINITY, RLIM_INFINITY};
    getrlimit(RLIMIT_NPROC, &own);
    uint64_t ids = kernel_setting("/proc/sys/kernel/pid_max"),
             threads = kernel_setting("/proc/sys/kernel/threads-max");
    uint64_t share = MIN(MIN(ids, threads) / 4, own.rlim_cur / 2);
    uint64_t value = MAX(MIN(share, DEFAULT_PROCESSES_MAX), 1);
    return (Limit){value, number_field(value), "default"};
}

/* A ceiling, or a project file that is not trusted, can lower a default but not raise it. */
static bool may_raise(const Request *request, const char *origin) {
    if (request->trust == TRUST_GIVEN &&
        text_after(origin, path_join(request->place.workspace, PROJECT_POLICY ":")))
        return true;
    return !text_after(origin, CEILING_FILE ":") && !strstr(origin, "/" PROJECT_POLICY ":");
}

Limit limit_of(const Request *request, SettingId id) {
    const Item *item = policy_item(&request->policy, id);
    Limit set = item ? (Limit){item->number, item->text, item->origin} : (Limit){0};
    if (id != LIMITS_PROCESSES || (item && may_raise(request, item->origin)))
        return set;
    Limit usual = default_processes();
    /* What the user chose, and that file then lowered, takes the default's place. */
    EACH (earlier, request->policy.of[id])
        if (may_raise(request, earlier->origin))
            return set;
    return item && set.value <= usual.value ? set : usual;
}

/* The kernel does not hold its own root to RLIMIT_NPROC, under whatever uid it goes here. */
static bool is_exempt_from_rlimits(void) {
    struct stat info;
    return stat("/proc/version", &info) == 0 && info.st_uid == geteuid();
}

/* Without a user namespace, the rlimit would count all of the user's processes. */
static bool rlimit_holds(const Request *request) {
    return wall_can(wall_of(&request->policy), WALL_HAS_NAMESPACES) && !is_exempt_from_rlimits();
}

/* Moving into a cgroup takes milliseconds, so the default alone makes none. */
static const char *cgroup_for(const Policy *policy, SettingId id) {
    return policy_item(policy, id) ? cgroup_find(policy) : NULL;
}

const char *limits_method(const Request *request, SettingId id) {
    if (id == LIMITS_TIME)
        return "by the supervisor's clock";
    if (id == LIMITS_CPUS)
        return "by an affinity that the box cannot change";
    if (id == LIMITS_DISK)
        return "approximately: the supervisor measures, more often as the limit nears";
    if (cgroup_for(&request->policy, id))
        return "by cgroup v2";
    if (id == LIMITS_PROCESSES && rlimit_holds(request))
        return "by an rlimit: starting one more fails";
    return policy_item(&request->policy, id)
               ? "approximately, since no cgroup is delegated: the supervisor measures ten times a "
                 "second"
           : is_exempt_from_rlimits()
               ? "approximately, since no rlimit holds root: the supervisor counts once a second"
               : "approximately, since this wall has no namespace: the supervisor counts once a "
                 "second";
}

Texts limits_safeguards(void) {
    return TEXTS("the box is the kernel's first choice when memory runs out",
                 "the box is ended when it is about to fill a disk");
}

static uint64_t number_of(const Limits *limits, SettingId id) {
    return policy_number(&limits->request->policy, id);
}

static void reach(Limits *limits, SettingId which) {
    if (!limits->reached)
        limits->which = which;
    limits->reached = true;
}

static void end_box(Limits *limits, SettingId which) {
    reach(limits, which);
    box_kill(limits->box);
    loop_stop();
}

static void on_grace_over(void *unused) {
    (void)unused;
    loop_stop();
}

static void on_time(void *owner) {
    Limits *limits = owner;
    reach(limits, LIMITS_TIME);
    ignore(message_send(limits->box->commands, INIT_SIGNAL_ALL, TEXTS(number_field(SIGTERM))));
    timer_start(&limits->time, GRACE_MS, on_grace_over, NULL);
}

static void on_sample(void *owner);

static void sample_later(Limits *limits) {
    bool asked = limits->sums_memory || number_of(limits, LIMITS_PROCESSES);
    if (limits->sums_memory || limits->counts_processes)
        timer_start(&limits->sample, asked ? SAMPLE_MS : DEFAULT_SAMPLE_MS, on_sample, limits);
}

/* A bare box starts no process or thread without a call to the broker. */
static void on_sample(void *owner) {
    Limits *limits = owner;
    bool rests = limits->box->is_bare && !limits->sums_memory && now_ms() > limits->calls_until_ms;
    uint64_t memory = number_of(limits, LIMITS_MEMORY);
    if (limits->counts_processes && usage_has_more_tasks(limits->box, limits->processes.value))
        end_box(limits, LIMITS_PROCESSES);
    else if (limits->sums_memory && usage_memory(limits->box, memory) > memory)
        end_box(limits, LIMITS_MEMORY);
    else if (!rests)
        sample_later(limits);
}

static bool is_too_much(Limits *limits, DiskState state) {
    if (state.filling && !limits->reached)
        limits->filling = duplicate(state.filling);
    return state.filling || state.over_limit;
}

static void on_look(void *owner);

static bool go_on_after(Limits *limits, DiskState state) {
    if (is_too_much(limits, state))
        return end_box(limits, LIMITS_DISK), false;
    timer_start(&limits->look, state.wait_ms, on_look, limits);
    return true;
}

static bool may_rest(const Limits *limits) {
    return limits->box->questions >= 0 && !disk_needs_watching(limits->disk);
}

/* A box that sleeps costs no wake-up: its next call to the broker starts the looks again. */
static void on_look(void *owner) {
    Limits *limits = owner;
    bool rests =
        may_rest(limits) && !timer_active(&limits->awake) && idle_box_cannot_write(limits->box);
    if (go_on_after(limits, disk_look(limits->disk)) && rests && !disk_has_doubt(limits->disk))
        timer_stop(&limits->look);
}

static void on_awake(void *owner) {
    Limits *limits = owner;
    limits->calls_until_ms = now_ms() + 2L * AWAKE_MS;
    if (!timer_active(&limits->sample))
        sample_later(limits);
    if (!may_rest(limits))
        return;
    timer_start(&limits->awake, 2L * AWAKE_MS, on_look, limits);
    if (!timer_active(&limits->look))
        on_look(limits);
}

bool limits_allow_allocating(Limits *limits, int file, uint64_t offset, uint64_t length) {
    return go_on_after(limits, disk_look_ahead(limits->disk, file, offset, length));
}

/* The kernel counts a user's processes for each user namespace, so this counts only the box's. */
static bool limit_processes(pid_t init, uint64_t processes) {
    struct rlimit now, wanted = {processes, processes};
    return (getrlimit(RLIMIT_NPROC, &now) == 0 && now.rlim_max < processes) ||
           prlimit(init, RLIMIT_NPROC, &wanted, NULL) == 0 ||
           fail_errno("cannot limit the processes");
}

Limits *limits_open(const Plan *plan, const Box *box, Making *making, Summary *summary) {
    const Request *request = plan->request;
    Limit disk = limit_of(request, LIMITS_DISK);
    Limits *limits = NEW(Limits);
    *limits = (Limits){request, box, summary, limit_of(request, LIMITS_PROCESSES)};
    making->awake = on_awake;
    making->owner = limits;
    limits->counts_processes = !rlimit_holds(request);
    limits->disk =
        disk_open(plan, box, making, disk.value, disk.value && may_raise(request, disk.origin));
    return limits->disk ? limits : NULL;
}

bool limits_start(Limits *limits) {
    const Policy *policy = &limits->request->policy;
    uint64_t memory = number_of(limits, LIMITS_MEMORY);
    const Box *box = limits->box;
    /* Init and its broker's threads count too. A bare box's broker stays outside. */
    uint64_t processes = limits->processes.value + 1;
    if (box->questions >= 0 && !box->is_bare)
        processes += box->broker_finishes ? 2 : 1;
    const char *parent = cgroup_for(policy, memory ? LIMITS_MEMORY : LIMITS_PROCESSES);
    bool cgroup_counts = parent && number_of(limits, LIMITS_PROCESSES);
    if (number_of(limits, LIMITS_TIME))
        timer_start(&limits->time, (int64_t)number_of(limits, LIMITS_TIME), on_time, limits);
    TRY(!parent || (limits->cgroup = cgroup_enter(parent, memory, cgroup_counts ? processes : 0,
                                                  box->is_bare ? box->starter : box->pid)));
    TRY(cgroup_counts || box->is_bare || limit_processes(box->pid, processes));
    limits->counts_processes &= !cgroup_counts;
    limits->sums_memory = memory && !parent;
    TRY(disk_start(limits->disk));
    timer_start(&limits->look, FIRST_LOOK_MS, on_look, limits);
    on_awake(limits);
    return limits->started = true;
}

uint64_t limits_last_moment(const Limits *limits) {
    return number_of(limits, LIMITS_TIME) ? number_of(limits, LIMITS_TIME) + GRACE_MS : 0;
}

static void leave_cgroup(Limits *limits) {
    /* Both also count what the machine or a cgroup further up has done. */
    if (number_of(limits, LIMITS_MEMORY) &&
        cgroup_count(limits->cgroup, "memory.events", "oom_kill"))
        reach(limits, LIMITS_MEMORY);
    if (number_of(limits, LIMITS_PROCESSES) && cgroup_count(limits->cgroup, "pids.events", "max"))
        summary_note(limits->summary,
                     "the process limit kept some processes from starting; --processes raises it");
    cgroup_remove(limits->cgroup);
}

static void report(const Limits *limits) {
    Log *log = summary_log(limits->summary);
    const Setting *setting = &settings[limits->which];
    Limit limit = limit_of(limits->request, limits->which);
    const char *text = limits->filling
                           ? text_format("the run was ended for filling %s", limits->filling)
                           : text_format("%s = %s ended the run", setting->key, limit.text);
    log_event(log, (LogEvent){"limit", json_pack("{ss so}", "limit", setting->key, "text",
                                                 json_text(log_clean(log, text)))});
    if (limits->filling) {
        notice("%s", text);
        notice_more("free some space; or let it use more of what is free, with --disk SIZE (%s)",
                    setting->key);
        return;
    }
    notice("the run was ended by its %s limit of %s (%s)", text_after(setting->key, "limits."),
           limit.text, limit.origin);
    if (!text_after(limit.origin, "--"))
        notice_more("%s (%s) sets it", setting->flags[0].name, setting->key);
}

bool limits_stop(Limits *limits) {
    TRY(limits);
    if (limits->cgroup)
        leave_cgroup(limits);
    if (timer_active(&limits->time) && limits->time.due <= now_ms())
        reach(limits, LIMITS_TIME); /* init ended the box while hako was stopped */
    if (limits->started && !limits->reached && is_too_much(limits, disk_look(limits->disk)))
        reach(limits, LIMITS_DISK); /* it was quicker than the next look */
    timer_stop(&limits->time);
    timer_stop(&limits->sample);
    timer_stop(&limits->look);
    timer_stop(&limits->awake);
    if (limits->reached)
        report(limits);
    disk_close(limits->disk);
    free(limits->filling);
    return limits->reached;
}
