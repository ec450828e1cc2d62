#include "fuzz.h"

#include "format/dns.h"

FUZZ(input) {
    AUTO_BUFFER Buffer reply = {0};
    DnsQuery query;
    Address address = address_from_ipv4(0xc0000201);
    if (!dns_parse_query(input, &query))
        return;
    REQUIRE(!query.name || text_is(host_parse(bytes_of(query.name)), query.name));
    dns_write_reply(&query, DNS_OK, &address, &reply);
    REQUIRE(reply.size <= 512 && !dns_parse_query(buffer_bytes(&reply), &query));
}
