#include "base/message.h"
#include "gateway/gateway.h"

const Policy *gateway_policy;

static void report(EventKind kind, const Destination *to, Outcome outcome, RequestReport about) {
    POOL_SCOPE;
    ignore(message_send(GATEWAY_CHANNEL, GATEWAY_EVENT,
                        TEXTS(number_field(kind), to->host, number_field(to->port),
                              authority_text(address_text(to->dialled), to->port ? to->port : 53),
                              number_field(outcome), text_format("%.2048s", about.rule),
                              text_format("%.1024s", about.label ? about.label : ""),
                              number_field(about.sent), number_field(about.received),
                              number_field(about.status), about.secrets ? about.secrets : "")));
}

void report_blocked(const Destination *to, Verdict verdict, const char *request) {
    report(EVENT_BLOCKED, to, verdict.outcome, (RequestReport){request, verdict.reason});
}

void report_unreachable(const Destination *to, const char *reason) {
    report(EVENT_UNREACHABLE, to, ALLOWED, (RequestReport){NULL, reason});
}

static const char *why_allowed(const Destination *to) {
    if (to->grant)
        return to->grant;
    Verdict verdict = network_judge(gateway_policy, to->host, to->port);
    return verdict.outcome == NEEDS_APPROVAL ? "it was approved" : verdict.reason;
}

void report_opened(const Destination *to) {
    report(EVENT_OPENED, to, ALLOWED, (RequestReport){NULL, why_allowed(to)});
}

void report_closed(const Destination *to, uint64_t sent, uint64_t received) {
    report(EVENT_CLOSED, to, ALLOWED,
           (RequestReport){NULL, why_allowed(to), .sent = sent, .received = received});
}

void report_request(const Destination *to, const RequestReport *request) {
    report(EVENT_ANSWERED, to, ALLOWED, *request);
}
