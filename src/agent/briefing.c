#include "agent/briefing.h"

#include <string.h>

#include "agent/state.h"
#include "confine/box_calls.h"
#include "plan/other_system.h"
#include "policy/network.h"
#include "policy/values.h"
#include "protocol/init.h"

#define LATE_NAME "briefing"
enum {
    LISTED_MAX = 40,
    LINE_SIZE = 512,
    ADDED_SIZE_MAX = 16 << 10,
    INSTRUCTIONS_SIZE_MAX = 4 << 20
};

typedef struct {
    const Plan *plan;
    const BoxRoot *root;
    size_t added;
    char last[LINE_SIZE];
} Briefing;

static const char opening[] =
    "You run in a hako sandbox, whatever else you were told about your access. Nothing inside can "
    "widen it, so do not try to repair or get round a block.\n"
    "If a host, a file or a command fails unexpectedly, run `cat $HAKO_INFO`: its end lists "
    "what was just blocked, and why.\n"
    "Then ask the user for the narrowest grant: ";
static const char grants_here[] =
    "`hako allow HOST`, `hako allow @GROUP` or "
    "`hako allow --host-port PORT` in another terminal, which work at once, or a restart with "
    "`--ro PATH`, `--rw PATH`, `--env NAME` or, for the user to reach your server, "
    "`--publish PORT`.\n";
static const char grants_away[] =
    "`hako allow HOST` or `hako allow @GROUP` in another terminal, which work at once, or a "
    "restart with `--env NAME` or, for the user to reach your server, `--publish PORT`. This is "
    "not the "
    "user's own machine, so you cannot be given their other folders or local ports.\n";
static const char closing[] =
    "The user's other files and variables are absent, files with secrets are masked, and changes "
    "to hooks and to the settings of agents and editors wait for the user's `hako apply`.\n\n";

/* In instructions a list is one line, and each value is quoted, since "@" would begin an import. */
static void describe_items(Buffer *text, bool brief, const char *title, SettingId id, Items items) {
    Texts values = {0};
    for (size_t i = 0; i < items.count && i < LISTED_MAX; i++)
        texts_add_once(&values, text_printable(id == SECRETS ? items.at[i].text
                                                             : value_text(id, &items.at[i])));
    if (items.count > LISTED_MAX)
        PUSH(&values, "...");
    if (values.count)
        buffer_format(text, brief ? "%s: `%s`\n" : "%s: %s\n", title,
                      text_join(values, brief ? "`, `" : text_format("\n%s: ", title)));
}

const char *briefing_instead_of_layer(const Plan *plan) {
    if (!wall_can(plan->wall, WALL_HAS_NAMESPACES))
        return "this wall cannot have --private-system: install on the host, or use that with "
               "--wall native";
    if (plan->system.is_image)
        return NULL;
    if (!wall_can(plan->wall, WALL_SEES_CALLS))
        return "behind this wall, --private-system needs --image REF too";
    if (plan->brokered || (!plan->nested && box_calls_can_be_brokered()))
        return NULL;
    return "without the file broker, --private-system needs --image REF too";
}

static const char *describe_system(const Plan *plan) {
    const char *image = plan->system.is_image ? "an image, " : "";
    if (plan->system.layer)
        return text_format("%sprivate: `sudo apt install` and the like work, and what they install "
                           "lasts; if a mirror is blocked, ask for `hako allow @apt`",
                           image);
    const char *instead = briefing_instead_of_layer(plan);
    return text_format("%sread-only; %s", image,
                       instead ? instead
                               : "to install packages, the user can restart with "
                                 "`--private-system`, and for apt `--allow @apt`");
}

static const char *describe_screen(const Plan *plan) {
    if (policy_number(&plan->request->policy, BOX_SCREEN))
        return "the sandbox's own X display; the user can watch, and log in there";
    return wall_can(plan->wall, WALL_PASSES_SERVICES) && !plan->request->client
               ? "none; for windows, the user can restart with `--screen`"
               : "none";
}

static const char *describe(const Plan *plan, bool brief) {
    const Request *request = plan->request;
    const Policy *policy = &request->policy;
    AUTO_BUFFER Buffer text = {0};
    buffer_format(&text, "%s%s%sworkspace: `%s` (%s)\nhome: private\nnetwork: %s\n", opening,
                  request->client ? grants_away : grants_here, closing,
                  text_printable(request->place.workspace ? request->place.workspace : "none"),
                  policy_is(policy, FILES_MODE, "direct") ? "writable"
                                                          : policy_text(policy, FILES_MODE),
                  policy_is(policy, NETWORK_MODE, "allow")
                      ? "only the allowed hosts; localhost is the sandbox's own"
                  : policy_is(policy, NETWORK_MODE, "public")
                      ? "public addresses; localhost is the sandbox's own"
                      : policy_text(policy, NETWORK_MODE));
    buffer_format(&text, "system: %s\n", describe_system(plan));
    if (!policy_number(policy, BOX_X11) && !policy_number(policy, BOX_DISPLAY))
        buffer_format(&text, "screen: %s\n", describe_screen(plan));
    if (request->place.draft)
        buffer_format(&text,
                      "draft: `%s`, your private copy of the workspace; the user and other agents "
                      "see your changes and commits only after `hako apply %s`\n",
                      request->place.draft, request->place.draft);
    if (!policy_is(policy, NETWORK_MODE, "off"))
        describe_items(&text, brief, "allowed host", NETWORK_ALLOW, network_grants(policy));
    describe_items(&text, brief, "denied host", NETWORK_DENY, policy->of[NETWORK_DENY]);
    describe_items(&text, brief, "host port", NETWORK_HOST_PORTS, policy->of[NETWORK_HOST_PORTS]);
    if (!brief) {
        describe_items(&text, brief, "request rules", HTTP_RULES, policy->of[HTTP_RULES]);
        describe_items(&text, brief, "git rules", GIT_RULES, policy->of[GIT_RULES]);
    }
    describe_items(&text, brief, "placeholder, which works like the real key", SECRETS,
                   policy->of[SECRETS]);
    describe_items(&text, brief, "AWS host, where the dummy key works like the real one", AWS_HOSTS,
                   policy->of[AWS_HOSTS]);
    describe_items(&text, brief, "also readable", FILES_READ, policy->of[FILES_READ]);
    describe_items(&text, brief, "also writable", FILES_WRITE, policy->of[FILES_WRITE]);
    if (!brief)
        buffer_add_text(&text, "\nBlocked since the start, the latest last:\n");
    return buffer_text(&text);
}

/* An agent takes the first of these files that says anything. False if that cannot be read. */
static bool read_own(const Plan *plan, const Rules *rules, Texts paths, Bytes *own) {
    EACH (path, paths) {
        const char *real = state_shareable(plan, *path);
        if (!real || folder_exists(real) || rules_hiding(rules, (Candidate){"/", real + 1}, NULL))
            continue;
        TRY(file_read(AT_FDCWD, real, INSTRUCTIONS_SIZE_MAX, own));
        if (bytes_trim(*own).size)
            break;
    }
    return true;
}

/* It is a mount, since runs that overlap have one home and different boxes. In a folder of the
 * host's it would leave a file behind, or freeze the user's own. */
static void instruct(Plan *plan, const Rules *rules, const char *files) {
    const Place *place = &plan->request->place;
    Texts paths = text_split(files, ' ');
    EACH (path, paths)
        *path = path_join(place->home, text_after(*path, "~/") ? *path + 2 : *path);
    Bytes own = bytes_of("");
    if (!paths.count)
        return;
    const Mount *around = plan_mount_at(plan, paths.at[0]);
    bool own_place = state_is_private(plan, path_parent(paths.at[0])) && !around->granted;
    if (!own_place || !read_own(plan, rules, paths, &own)) {
        PUSH(&plan->notes, text_format("the model is not told of its box: hako cannot add to %s",
                                       place_short(place, paths.at[0])));
        return;
    }
    const char *text = text_format("%s%s# Your sandbox\n\n%s", (const char *)own.data,
                                   own.size ? "\n\n" : "", describe(plan, true));
    PUSH(&plan->mounts, (Mount){MOUNT_FILE, paths.at[0], .content = bytes_of(text),
                                .why = "tells the model of its box"});
}

void briefing_plan(Plan *plan, const Rules *rules) {
    const Request *request = plan->request;
    PUSH(&plan->mounts,
         (Mount){MOUNT_FILE, INFO_INSIDE, .content = bytes_of(describe(plan, false)),
                 .why = "what the box allows, and what was blocked", .late = LATE_NAME});
    plan_set(plan, "HAKO_INFO", INFO_INSIDE, "tells programs that they are in a box");
    /* A shell looks for a missing program without a call that hako sees. */
    if (!plan->system.base && wall_can(plan->wall, WALL_PASSES_SERVICES))
        PUSH(&plan->mounts, (Mount){MOUNT_LINK, SUDO_INSIDE, INIT_INSIDE,
                                    .why = "says that the system is read-only"});
    EACH (item, request->policy.of[AGENT_INSTRUCTIONS])
        if (!request->logging_in)
            instruct(plan, rules, item->text);
}

/* A full list begins anew, so that the latest block is always there. */
static void add_block(void *owner, const char *block) {
    Briefing *briefing = owner;
    POOL_SCOPE;
    const char *line = text_format("%.*s\n", LINE_SIZE - 2, text_printable(block));
    if (text_is(line, briefing->last))
        return;
    memcpy(briefing->last, line, strlen(line) + 1);
    if (briefing->added > ADDED_SIZE_MAX &&
        mounts_fill(briefing->root, LATE_NAME, bytes_of(describe(briefing->plan, false))))
        briefing->added = 0;
    briefing->added += strlen(line);
    ignore(mounts_append(briefing->root, LATE_NAME, bytes_of(line)));
}

void briefing_start(const Plan *plan, const BoxRoot *root, Summary *summary) {
    Briefing *briefing = NEW(Briefing);
    *briefing = (Briefing){plan, root};
    summary_tell(summary, add_block, briefing);
}
