#include "fuzz.h"

#include "format/host.h"

static void require_canonical(const char *host, uint16_t port) {
    const char *same_host;
    uint16_t same_port;
    REQUIRE(strlen(host) < HOST_SIZE);
    REQUIRE(authority_parse(bytes_of(authority_text(host, port)), &same_host, &same_port));
    REQUIRE(text_is(host, same_host) && port == same_port);
}

FUZZ(input) {
    const char *host;
    uint16_t port;
    Url url;
    Address address;
    if (authority_parse(input, &host, &port))
        require_canonical(host, port);
    if (url_parse(bytes_text(input), &url))
        require_canonical(url.host, url.port);
    if (address_from_socket(input, &address, &port))
        require_canonical(address_text(address), port);
}
