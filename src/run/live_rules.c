#include "run/live_rules.h"

#include "policy/ceiling.h"
#include "policy/network.h"
#include "policy/values.h"
#include "run/log.h"
#include "run/network.h"

enum { CHANGES_MAX = 1000 };

typedef struct {
    bool allow;
    const char *origin; /* a literal */
} LiveRule;

static const Run *run;
static Map changes; /* by the rule's text */

void live_rules_start(const Run *started) {
    run = started;
}

static Policy *policy_without(const char *left_out) {
    Policy *policy = NEW(Policy);
    policy_add(policy, &run->request->policy);
    EACH (entry, changes) {
        const LiveRule *change = entry->value;
        if (!text_is(entry->key, left_out))
            ignore(value_add(policy, change->allow ? NETWORK_ALLOW : NETWORK_DENY, entry->key, NULL,
                             change->origin, (Anchors){0}));
    }
    return policy;
}

const Policy *live_rules_policy(void) {
    return policy_without(NULL);
}

static bool check_allow(const Item *rule, const char *text) {
    Policy *policy = policy_without(text);
    PUSH(&policy->of[NETWORK_ALLOW], *rule);
    TRY(ceiling_check_host(run->request, rule) && network_check(policy));
    Verdict verdict =
        network_judge(policy, rule->text, rule->number == PORT_ANY ? 0 : (uint16_t)rule->number);
    return verdict.outcome == ALLOWED || fail("%s stays blocked: %s", text, verdict.reason);
}

bool live_rules_change(const char *host, bool allow, const char *origin) {
    Policy parsed = {0};
    TRY(value_add(&parsed, NETWORK_DENY, host, NULL, origin, (Anchors){0}));
    const Item *rule = policy_item(&parsed, NETWORK_DENY);
    const char *text = value_text(NETWORK_DENY, rule);
    if (!run->plan.own_network)
        return fail("this run is on the host's own network, where no rule can be enforced");
    if (changes.count >= CHANGES_MAX && !map_has(&changes, text))
        return fail("a run takes at most %d such rules", CHANGES_MAX);
    TRY(!allow || check_allow(rule, text));
    LiveRule *change = map_get(&changes, text);
    if (!change)
        map_put(&changes, text, change = allocate(sizeof *change));
    *change = (LiveRule){allow, origin};
    static unsigned count; /* so that the log never takes one change for a repeat of another */
    log_event((LogEvent){"rule", json_pack("{ss ss ss si}", "change", allow ? "allow" : "revoke",
                                           "host", text, "by", origin, "number", ++count)});
    return network_update();
}
