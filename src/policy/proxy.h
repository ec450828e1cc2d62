/* The host's own proxy settings, which apply after hako's rules. */
#pragma once

#include "format/host.h"

#define PROXY_VARIABLES                                                                            \
    "https_proxy HTTPS_PROXY http_proxy HTTP_PROXY all_proxy ALL_PROXY no_proxy NO_PROXY"

typedef struct {
    const char *host; /* NULL if there is no proxy */
    uint16_t port;
    const char *login; /* a Proxy-Authorization value, or "" */
} Proxy;

typedef struct {
    Proxy plain;  /* for port 80 */
    Proxy tunnel; /* for every other port */
    Texts exceptions;
} Proxies;

/* From the environment. No message repeats a password. */
MUST_USE bool proxies_read(Proxies *out);
/* NULL to connect directly. */
const Proxy *proxies_choose(const Proxies *proxies, const char *host, uint16_t port);
