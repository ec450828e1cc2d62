#include "gateway/exchange.h"

#include <stdlib.h>
#include <string.h>

#include "base/message.h"

bool exchange_refuse(Exchange *exchange, unsigned status, const char *reason) {
    const Destination *to = &exchange->connection->to;
    if (exchange->refusal)
        return false;
    report_blocked(to, (Verdict){REFUSED_BY_RULE, reason}, exchange->label);
    exchange->refusal = status;
    exchange->refusal_text =
        duplicate(text_format("hako, the sandbox that this program runs in, blocked %s on %s: %s.\n"
                              "Only the user can allow it, from outside the sandbox. Do not try to "
                              "work round it; tell the user.\n",
                              exchange->label ? text_printable(exchange->label) : "a request",
                              to->host, text_printable(reason)));
    return false;
}

HttpHead exchange_refusal(const Exchange *exchange) {
    HttpHead head = {.status = exchange->refusal, .reason = "Blocked by hako", .minor = 1};
    http_set(&head.fields, "content-type", "text/plain; charset=utf-8");
    http_set(&head.fields, "content-length", number_field(strlen(exchange->refusal_text)));
    return head;
}

static bool check_host(Exchange *exchange, const char *host, uint16_t port) {
    const Connection *connection = exchange->connection;
    return (connection_serves(connection, host) && (!port || port == connection->to.port)) ||
           exchange_refuse(
               exchange, 403,
               text_format("the request is for another host, %s", authority_text(host, port)));
}

static bool check_authority(Exchange *exchange, HttpHead *request) {
    const char *host = exchange->connection->to.host, *named = http_get(request->fields, "host");
    uint16_t port;
    if (!named && request->minor == 0)
        http_set(&request->fields, "Host", named = authority_text(host, 0));
    if (http_count(request->fields, "host") != 1 || !authority_parse(bytes_of(named), &host, &port))
        return exchange_refuse(exchange, 400, "a request needs exactly one well-formed Host");
    TRY(check_host(exchange, host, port));
    if (request->target[0] == '/' ||
        (text_is(request->target, "*") && text_is(request->method, "OPTIONS")))
        return true;
    Url url;
    if (!url_parse(request->target, &url) || url.user)
        return exchange_refuse(exchange, 400, "its target is neither a path nor a plain URL");
    request->target = url.target;
    return check_host(exchange, url.host, url.port);
}

bool exchange_begin(Exchange *exchange, Connection *connection, HttpHead *request) {
    exchange->connection = connection;
    exchange->method = duplicate(request->method);
    exchange->label = duplicate(text_format("%s %.*s", request->method,
                                            (int)strcspn(request->target, "?#"), request->target));
    if (text_among(text_lower(request->method), "connect trace track"))
        return exchange_refuse(exchange, 403,
                               "that method could reach another host, or echo a password");
    return check_authority(exchange, request);
}

void exchange_end(Exchange *exchange) {
    free(exchange->method);
    free(exchange->label);
    free(exchange->refusal_text);
    *exchange = (Exchange){0};
}
