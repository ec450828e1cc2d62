/* The stage that ends TLS on both sides. The server goes first, with the client's choice of
 * protocols, and the client is then offered what the server picked: both sides always speak the
 * same version of HTTP, as they would without the gateway. */
#include "gateway/connection.h"
#include "gateway/tls.h"

enum { HANDSHAKE_MS = 30000 };

static Step meet_client(Connection *connection) {
    Parsed parsed = tls_shake_hands(&connection->client);
    if (parsed == PARSE_MORE)
        return STEP_WAIT;
    if (parsed == PARSE_BAD) {
        report_unreachable(
            &connection->to,
            text_format("the program may not trust the run's certificate (see SSL_CERT_FILE): %s",
                        error_text()));
        return STEP_CLOSE;
    }
    if (tls_agreed_on(&connection->client, "h2"))
        return http2_begin(connection) ? STEP_AGAIN : STEP_ABORT;
    http1_begin(connection);
    return STEP_AGAIN;
}

static Step inspect_step(Connection *connection) {
    if (connection->client.tls)
        return meet_client(connection);
    Parsed parsed = tls_shake_hands(&connection->server);
    if (parsed == PARSE_MORE)
        return STEP_WAIT;
    if (parsed == PARSE_BAD) { /* the client hears of it in answer to its request */
        report_unreachable(&connection->to, error_text());
        connection->failure = duplicate(error_text());
        stream_close(&connection->server, true);
        connection->server = (Stream){.shut = true};
    }
    const char *protocol =
        !connection->failure && tls_agreed_on(&connection->server, "h2") ? "h2" : "http/1.1";
    return tls_accept(&connection->client, connection->to.host, protocol)
               ? STEP_AGAIN
               : connection_refuse(connection, error_text());
}

Step inspect_begin(Connection *connection, Bytes offered) {
    static const Stage stage = {inspect_step, NULL};
    AUTO_BUFFER Buffer protocols = {0};
    Bytes name;
    for (Bytes list = offered; take_sized(&list, 1, &name);)
        if (bytes_is(name, "h2") || bytes_is(name, "http/1.1"))
            buffer_add_sized(&protocols, 1, name);
    connection_enter(connection, &stage, 0);
    connection_limit(connection, HANDSHAKE_MS);
    return tls_connect(&connection->server, connection->to.host, buffer_bytes(&protocols))
               ? STEP_AGAIN
               : connection_refuse(connection, error_text());
}
