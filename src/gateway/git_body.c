/* The two git requests whose body decides: a push, and an LFS batch. */
#include "format/json.h"
#include "format/pkt_line.h"
#include "gateway/exchange.h"

enum { HELD_MAX = 1 << 20 };

/* In git's own words, because git shows nothing of a 403 at this point. The answer waits for the
 * body's end: git would hang, or send the rest of its pack as another request. */
static ExchangeState refuse_push(Exchange *exchange, const Push *push, Texts reasons,
                                 const char *first, bool last) {
    exchange_refuse(exchange, 403, first);
    if (push->wants_report) {
        exchange->status = 200;
        exchange->answer_type = "application/x-git-receive-pack-result";
        buffer_drop(&exchange->answer, exchange->answer.size);
        push_write_refusal(push, reasons, &exchange->answer);
    }
    return push->wants_report && !last ? EXCHANGE_HOLDS : EXCHANGE_ANSWERED;
}

static ExchangeState judge_push(Exchange *exchange, const WebRequest *request, bool last) {
    Push push;
    Parsed parsed = push_parse(buffer_bytes(&exchange->held), &push);
    if (parsed == PARSE_MORE && !last)
        return EXCHANGE_HOLDS;
    if (parsed != PARSE_DONE)
        return exchange_refuse(exchange, 403,
                               text_format("the push cannot be read: %s",
                                           parsed == PARSE_BAD ? error_text() : "it is cut short"));
    Texts reasons = {0};
    const char *first = NULL;
    EACH (command, push.commands) {
        Verdict verdict =
            requests_judge_push(gateway_policy, request, command->ref, command->deletes);
        if (verdict.outcome != ALLOWED && !first)
            first = text_format("a push to %s: %s", command->ref, verdict.reason);
        PUSH(&reasons,
             verdict.outcome == ALLOWED
                 ? "hako blocked another ref of this push"
                 : text_format("hako blocked it: %s; only the user can allow it", verdict.reason));
    }
    return first ? refuse_push(exchange, &push, reasons, first, last) : EXCHANGE_PASSES;
}

static ExchangeState judge_lfs(Exchange *exchange) {
    Bytes body = buffer_bytes(&exchange->held);
    AUTO_JSON json_t *batch =
        json_loadb((const char *)body.data, body.size, JSON_REJECT_DUPLICATES, NULL);
    bool downloads = text_is(json_member_text(batch, "operation"), "download");
    /* Some servers match a member's name without regard to case. */
    for (void *member = json_object_iter(batch); member;
         member = json_object_iter_next(batch, member))
        downloads &=
            text_among(json_object_iter_key(member), "operation objects transfers ref hash_algo");
    return downloads ? EXCHANGE_PASSES
                     : exchange_refuse(exchange, 403, "[[git]] rules allow LFS downloads only");
}

ExchangeState git_judge_body(Exchange *exchange, const WebRequest *request, bool last) {
    ExchangeState state = exchange->check == BODY_PUSH ? judge_push(exchange, request, last)
                          : last                       ? judge_lfs(exchange)
                                                       : EXCHANGE_HOLDS;
    if (state == EXCHANGE_HOLDS && !exchange->answer_type && exchange->held.size > HELD_MAX)
        return exchange_refuse(exchange, 403,
                               "more than 1 MiB of it would have to be read to judge it");
    return state;
}
