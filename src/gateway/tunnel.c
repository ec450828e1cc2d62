/* The stage that relays both ways without reading. */
#include "gateway/connection.h"

static bool drained(const Stream *from, const Stream *to) {
    return to->shut || (from->ended && !from->in.size && !to->out.size);
}

static Step tunnel_step(Connection *connection) {
    Stream *client = &connection->client, *server = &connection->server;
    bool moved = stream_relay(client, server);
    if (stream_relay(server, client) || moved)
        return STEP_AGAIN;
    /* A side that broke may have said why first: that is passed on before the reset. */
    if ((server->broken && drained(server, client)) || (client->broken && drained(client, server)))
        return STEP_ABORT;
    return client->shut && server->shut ? STEP_CLOSE : STEP_WAIT;
}

void tunnel_begin(Connection *connection) {
    static const Stage stage = {tunnel_step, NULL};
    connection_limit(connection, 0);
    connection_enter(connection, &stage, 0);
}
