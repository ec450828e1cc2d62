#include "gateway/budget.h"

#include "policy/requests.h"

enum { FREE_HEAD_BYTES = 4096 };

static Cost *spent_on(const Item *table) {
    static Cost *spent;
    Items tables = gateway_policy->of[HTTP_RULES];
    if (!spent)
        spent = allocate(tables.count * sizeof *spent);
    return &spent[table - tables.at];
}

static bool can_afford(const Item *table, Cost cost) {
    const Cost *spent = spent_on(table);
    const Item *requests = policy_item(table->record, HTTP_MAX_REQUESTS),
               *upload = policy_item(table->record, HTTP_MAX_UPLOAD);
    if (requests && spent->requests + cost.requests > requests->number)
        return fail("the budget max_requests = %s (%s) is spent", requests->text, requests->origin);
    uint64_t heads = spent->head_bytes + cost.head_bytes;
    uint64_t bytes = spent->bytes + (heads > FREE_HEAD_BYTES ? heads - FREE_HEAD_BYTES : 0);
    return !upload || (bytes <= upload->number && cost.bytes <= upload->number - bytes) ||
           fail("the budget max_upload = %s (%s) is spent, or would be by this", upload->text,
                upload->origin);
}

static void add(const Destination *to, Cost cost) {
    EACH (table, gateway_policy->of[HTTP_RULES])
        if (requests_table_applies(HTTP_RULES, table, to->host, to->port)) {
            Cost *spent = spent_on(table);
            *spent = (Cost){spent->requests + cost.requests, spent->bytes + cost.bytes,
                            spent->head_bytes + cost.head_bytes};
        }
}

bool budget_spend(const Destination *to, Cost cost) {
    EACH (table, gateway_policy->of[HTTP_RULES])
        TRY(!requests_table_applies(HTTP_RULES, table, to->host, to->port) ||
            can_afford(table, cost));
    add(to, cost);
    return true;
}

void budget_refund(const Destination *to, Cost cost) {
    add(to, (Cost){-cost.requests, -cost.bytes, -cost.head_bytes});
}
