/* What the supervisor and hako-gateway say to each other. */
#pragma once

/* The descriptors that the gateway starts with. */
enum {
    GATEWAY_CHANNEL = 3,
    GATEWAY_SOCKET_CHANNEL,
    GATEWAY_ROUTES,
    GATEWAY_DNS_UDP,
    GATEWAY_DNS_TCP,
    GATEWAY_FD_COUNT
};

typedef enum {
    /* To the gateway. It ends when the supervisor stops writing. */
    GATEWAY_POLICY = 1, /* policy_pack; the first message */
    GATEWAY_OPEN,       /* a token, an address and a port that a program is about to connect to */
    /* From the gateway. */
    GATEWAY_READY,
    GATEWAY_FAILED, /* the message */
    GATEWAY_OPENED, /* the token (or 0), "ADDRESS:PORT", and 1 if it is listened on, or 0 if not */
    GATEWAY_EVENT,  /* the EVENT_ fields */
} GatewayMessage;

enum {
    EVENT_KIND,
    EVENT_HOST,
    EVENT_PORT,    /* 0 for a name that was only looked up */
    EVENT_DIALLED, /* the "ADDRESS:PORT" that the program used, by which its name is found */
    EVENT_OUTCOME,
    EVENT_REASON,
    EVENT_REQUEST, /* "METHOD /path", or empty */
    EVENT_SENT,
    EVENT_RECEIVED,
};

typedef enum {
    EVENT_BLOCKED,
    EVENT_UNREACHABLE, /* it was allowed, and failed */
    EVENT_CLOSED,      /* an allowed connection has ended */
} EventKind;
