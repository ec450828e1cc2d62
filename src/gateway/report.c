#include "base/message.h"
#include "gateway/gateway.h"

const Policy *gateway_policy;

static void report(EventKind kind, const Destination *to, Verdict verdict, const char *request,
                   uint64_t sent, uint64_t received) {
    POOL_SCOPE;
    ignore(message_send(GATEWAY_CHANNEL, GATEWAY_EVENT,
                        TEXTS(number_field(kind), to->host, number_field(to->port),
                              authority_text(address_text(to->dialled), to->port ? to->port : 53),
                              number_field(verdict.outcome), verdict.reason,
                              text_format("%.1024s", request ? request : ""), number_field(sent),
                              number_field(received))));
}

void report_blocked(const Destination *to, Verdict verdict, const char *request) {
    report(EVENT_BLOCKED, to, verdict, request, 0, 0);
}

void report_unreachable(const Destination *to, const char *reason) {
    report(EVENT_UNREACHABLE, to, (Verdict){ALLOWED, reason}, NULL, 0, 0);
}

void report_closed(const Destination *to, uint64_t sent, uint64_t received) {
    report(EVENT_CLOSED, to, network_judge(gateway_policy, to->host, to->port), NULL, sent,
           received);
}
