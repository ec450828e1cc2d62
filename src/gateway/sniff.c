/* The stage that looks at the client's first bytes. TLS must name the dialled host, HTTP goes on
 * to be read request by request, and anything else is tunnelled.
 *
 * The server's bytes pass meanwhile, because some servers speak first. So does a first line that
 * does not begin like a request, because some clients wait for an answer to it: no web server acts
 * on a line before its end, and the end is held back if the line turns out to be HTTP. */
#include <string.h>

#include "format/http.h"
#include "format/tls_hello.h"
#include "gateway/connection.h"
#include "policy/requests.h"

enum { TLS_CHANGE_CIPHER = 20, TLS_HANDSHAKE = 22, TLS_MAJOR = 3, TLS_CLIENT_HELLO = 1 };
enum { TLS_TELLING_BYTES = 6, FIRST_LINE_MAX = 32768 };

typedef struct {
    size_t passed; /* of the client's bytes, which stay in its buffer until this stage ends */
} Sniff;

static bool reads_requests_only(const Connection *connection) {
    return requests_only(gateway_policy, connection->to.host, connection->to.port);
}

static Step pass_on(Connection *connection) {
    const Sniff *sniff = connection->state;
    if (connection->client.in.size && reads_requests_only(connection))
        return connection_refuse(
            connection, "this host has a secret or request rules, so only HTTP may reach it");
    buffer_drop(&connection->client.in, sniff->passed);
    tunnel_begin(connection);
    return STEP_AGAIN;
}

static Step check_hello(Connection *connection, Bytes seen) {
    TlsHello hello;
    Parsed parsed = tls_hello_parse(seen, &hello);
    if (parsed == PARSE_MORE)
        return connection->client.ended ? STEP_CLOSE : STEP_WAIT;
    if (parsed == PARSE_BAD)
        return connection_refuse(connection,
                                 text_format("its TLS hello is malformed: %s", error_text()));
    if (!hello.name && !host_is_address(connection->to.host))
        return connection_refuse(connection, "its TLS hello names no server");
    if (hello.name && !connection_serves(connection, hello.name))
        return connection_refuse(connection,
                                 text_format("its TLS hello names another server, %s", hello.name));
    return requests_inspected(gateway_policy, connection->to.host)
               ? inspect_begin(connection, hello.protocols)
               : pass_on(connection);
}

/* Some servers overlook a wrong version, or skip an alert before the hello. Other protocols start
 * with a length that happens to equal a record's type. */
static Step check_record(Connection *connection, Bytes seen) {
    if (seen.size < TLS_TELLING_BYTES)
        return connection->client.ended ? pass_on(connection) : STEP_WAIT;
    const uint8_t *head = seen.data;
    unsigned size = (unsigned)head[3] << 8 | head[4];
    bool plausible = head[0] == TLS_HANDSHAKE
                         ? head[5] == TLS_CLIENT_HELLO
                         : size == (head[0] == TLS_CHANGE_CIPHER ? 1 : 2) && head[5] == 1;
    return head[1] == TLS_MAJOR || plausible ? check_hello(connection, seen) : pass_on(connection);
}

static bool begins_like_request(Bytes line) {
    static const char *const starts[] = {"GET /",   "HEAD /",   "POST /",   "PUT /",
                                         "PATCH /", "DELETE /", "OPTIONS /"};
    for (size_t i = 0; i < COUNT(starts); i++)
        if (memcmp(line.data, starts[i],
                   line.size < strlen(starts[i]) ? line.size : strlen(starts[i])) == 0)
            return true;
    return false;
}

/* An HTTP/0.9 request has no version, and can still name a host. */
static bool names_http(Bytes line) {
    if (line.size > 3 && bytes_is_nocase(bytes_at(line.data, 3), "GET") &&
        bytes_contain(line, bytes_of("://")))
        return true;
    for (size_t i = 0; i + 5 <= line.size; i++)
        if (bytes_is_nocase(bytes_at(line.data + i, 5), "HTTP/"))
            return true;
    return false;
}

static bool is_space(uint8_t byte) {
    return byte == ' ' || (byte >= '\t' && byte <= '\r');
}

/* Whether its first word holds a byte that no method does. */
static bool is_binary(Bytes line) {
    for (size_t i = 0; i < line.size && !is_space(line.data[i]); i++)
        if (line.data[i] < ' ' || line.data[i] > '~')
            return true;
    return false;
}

static Step check_first_line(Connection *connection, Bytes seen) {
    Sniff *sniff = connection->state;
    Bytes rest = seen;
    while (rest.size && is_space(rest.data[0])) /* web servers skip empty lines */
        rest = bytes_after(rest, 1);
    Bytes line = rest;
    bool whole = take_until(&rest, '\n', &line);
    if (is_binary(line))
        return pass_on(connection);
    if (bytes_start_with(seen, "PRI * HTTP/2") && !sniff->passed)
        return http2_begin(connection) ? STEP_AGAIN : STEP_ABORT;
    bool request = line.size && begins_like_request(line);
    if (names_http(line) || (request && line.size > 8)) {
        if (sniff->passed && names_http(line))
            return connection_refuse(connection, "an unusual HTTP request line arrived in pieces");
        if (!sniff->passed) {
            http1_begin(connection);
            return STEP_AGAIN;
        }
    }
    if (whole || connection->client.ended)
        return pass_on(connection);
    if (seen.size > FIRST_LINE_MAX && (!line.size || bytes_contain(line, bytes_of(" "))))
        return connection_refuse(connection,
                                 "its first line is too long to tell whether it is HTTP");
    if (seen.size > FIRST_LINE_MAX)
        return pass_on(connection);
    if (request || sniff->passed == seen.size || reads_requests_only(connection))
        return STEP_WAIT;
    buffer_add(&connection->server.out, bytes_after(seen, sniff->passed));
    sniff->passed = seen.size;
    return STEP_AGAIN;
}

/* An HTTP/2 server may send its settings first. They are for the gateway's own session, and no
 * client waits for them. */
static bool relay_greeting(Stream *server, Stream *client) {
    if (!server->received)
        return stream_fill(server) || (server->ended && stream_relay(server, client));
    Bytes seen = buffer_bytes(&server->in);
    bool for_us = seen.size == server->received && seen.size >= 9 && !seen.data[0] &&
                  memcmp(seen.data + 3, "\4\0\0\0\0\0", 6) == 0;
    return !for_us && stream_relay(server, client);
}

static Step sniff_step(Connection *connection) {
    Stream *client = &connection->client, *server = &connection->server;
    bool moved = stream_fill(client);
    moved |= stream_flush(server);
    moved |= relay_greeting(server, client);
    Bytes seen = buffer_bytes(&client->in);
    bool record = seen.size && seen.data[0] >= TLS_CHANGE_CIPHER && seen.data[0] <= TLS_HANDSHAKE;
    Step step = record ? check_record(connection, seen) : check_first_line(connection, seen);
    if (step != STEP_WAIT)
        return step;
    return moved ? STEP_AGAIN : server->broken || client->broken ? STEP_ABORT : STEP_WAIT;
}

void sniff_begin(Connection *connection) {
    static const Stage stage = {sniff_step, NULL};
    connection_enter(connection, &stage, sizeof(Sniff));
}
