#include "box/wall.h"

#include "base/message.h"
#include "base/process.h"
#include "box/helpers.h"
#include "box/init_protocol.h"
#include "box/wall_parts.h"
#include "box/writable.h"

static const Wall wall_native = {"native", "namespaces of the host's kernel"};
const Wall *const walls[] = {&wall_native, &wall_gvisor, &wall_vm, NULL};

static const SettingId refused_by_guests[] = {
    COMMANDS_DENY, COMMANDS_ASK, COMMANDS_ALLOW, LIMITS_PROCESSES, BOX_SSH,
    BOX_GPU,       BOX_DISPLAY,  BOX_X11,        BOX_SOCKETS,      SETTING_COUNT};

const Wall *wall_of(const Policy *policy) {
    for (const Wall *const *wall = walls; *wall; wall++)
        if (policy_is(policy, BOX_WALL, (*wall)->name))
            return *wall;
    __builtin_trap(); /* the setting has no other choice */
}

static bool refuse(const Plan *plan, const char *origin, const char *what) {
    error_set("%s: the %s wall does not support %s", origin, plan->wall->name, what);
    return fail_mend("leave that out, or use --wall native");
}

static bool check_unset(const Plan *plan, const SettingId *ids) {
    for (const SettingId *id = ids; *id != SETTING_COUNT; id++) {
        const Item *item = policy_item(&plan->request->policy, *id);
        if (item && (settings[*id].type != TYPE_SWITCH || item->number))
            return refuse(plan, item->origin, settings[*id].key);
    }
    return true;
}

bool wall_check(const Plan *plan) {
    const Policy *policy = &plan->request->policy;
    for (SettingId id = VM_KERNEL; id <= VM_EMULATE && !plan->wall->is_machine; id++)
        if (text_after(policy_origin(policy, id), "--"))
            return fail("%s is for the virtual machine, and this run has none: add --wall vm",
                        policy_origin(policy, id));
    if (!plan->wall->has_guest)
        return true;
    TRY(check_unset(plan, refused_by_guests) && check_unset(plan, plan->wall->refused));
    if (!plan->wall->is_machine)
        return true;
    EACH (port, policy->of[NETWORK_PUBLISH])
        if (!port->number)
            return refuse(plan, port->origin, "network.publish = auto");
    return plan->own_network ||
           refuse(plan, policy_origin(policy, NETWORK_MODE), "network.mode = host");
}

/* A guest has its own /dev and /sys. */
static bool check_grants(const Plan *plan) {
    struct stat info;
    EACH (mount, plan->mounts)
        if (mount->kind == MOUNT_SHARE && mount->granted &&
            (mount->device || path_below(mount->target, "/dev") ||
             path_below(mount->target, "/sys") ||
             (stat(mount->source, &info) == 0 && !S_ISREG(info.st_mode) && !S_ISDIR(info.st_mode))))
            return refuse(
                plan, mount->why,
                text_format(
                    "a grant of %s: it shares only plain files and folders, outside /dev and /sys",
                    mount->target));
    return true;
}

const char *wall_find_program(Plan *plan, const char *name, const char *package) {
    const char *found = writable_safe_program(plan, name);
    const char *real = found ? plan_offer(plan, found, "the wall") : NULL;
    if (!real) {
        error_prefix("--wall %s", plan->wall->name);
        error_add_line("on Debian and Ubuntu: sudo apt install %s", package);
    }
    return real;
}

bool wall_add_helper(Plan *plan, const char *name, const char *inside) {
    const char *path = helper_path(name);
    TRY(path);
    PUSH(&plan->mounts, (Mount){MOUNT_SHARE, inside, path, .why = "the wall"});
    return true;
}

GuestHost wall_add_settings(Plan *plan, const char *more) {
    GuestHost host = {.files = {1024, 1024}};
    mode_t mask = umask(0);
    umask(mask);
    uname(&host.names);
    getrlimit(RLIMIT_NOFILE, &host.files);
    const char *text =
        text_format("uid %u\ngid %u\numask %u\nfiles %ju\nhost %s\n%s", geteuid(), getegid(), mask,
                    (uintmax_t)host.files.rlim_cur, host.names.nodename, more);
    PUSH(&plan->mounts,
         (Mount){MOUNT_FILE, GUEST_SETTINGS, .content = bytes_of(text), .why = "the wall"});
    return host;
}

bool wall_plan(Plan *plan) {
    if (!plan->wall->has_guest)
        return true;
    PUSH(&plan->mounts,
         (Mount){MOUNT_TEMP, WALL_FOLDER, .writable = true, .why = "the wall's own"});
    return check_grants(plan) && wall_add_helper(plan, "hako-wall", WALL_PROGRAM) &&
           plan->wall->plan(plan);
}

bool wall_start(const Plan *plan, uint64_t deadline_ms, Box *box) {
    int ends[2];
    box->commands = box->channel;
    if (!plan->wall->has_guest)
        return true;
    TRY(channel_make(ends));
    box->commands = ends[0];
    AUTO_CLOSE int theirs = ends[1], null = open_beneath(box->root.root, "dev/null", O_RDWR, 0);
    Texts fields = TEXTS("/", "0", number_field(deadline_ms), "0",
                         number_field(plan->machine.count + 1)),
          environment = helper_environment("");
    PUSH(&fields, WALL_PROGRAM);
    EACH (word, plan->machine)
        PUSH(&fields, *word);
    EACH (variable, environment)
        PUSH(&fields, *variable);
    return null >= 0 &&
           message_send_fds(box->channel, INIT_START, fields,
                            (int[]){theirs, null, HELPER_STDERR < 0 ? null : HELPER_STDERR}, 3);
}

bool wall_gets_terminal(void) {
    return isatty(0) || isatty(1) || isatty(2);
}

const char *wall_box_path(const Plan *plan, const char *path) {
    const char *rest = plan->wall->view ? path_below(path, plan->wall->view) : NULL;
    return rest ? path_join("/", rest) : path;
}
