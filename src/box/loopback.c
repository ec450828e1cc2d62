#include "box/loopback.h"

#include <errno.h>
#include <linux/rtnetlink.h>
#include <net/if.h>

#include "base/io.h"

enum { LOOPBACK_INDEX = 1 };

bool loopback_is_synthetic(Address address) {
    return address_in_range(address, address_from_ipv4(SYNTHETIC_BASE), 96 + SYNTHETIC_BITS);
}

static void add_attribute(Buffer *request, unsigned short type, Bytes value) {
    struct rtattr attribute = {(unsigned short)RTA_LENGTH(value.size), type};
    buffer_add(request, bytes_at(&attribute, sizeof attribute));
    buffer_add(request, value); /* every value here is a multiple of four bytes */
}

static bool ask_kernel(int routes, unsigned short type, Bytes body) {
    struct nlmsghdr header = {.nlmsg_len = (uint32_t)NLMSG_LENGTH(body.size),
                              .nlmsg_type = type,
                              .nlmsg_flags = NLM_F_REQUEST | NLM_F_ACK |
                                             (type == RTM_NEWLINK ? 0 : NLM_F_CREATE)};
    AUTO_BUFFER Buffer request = {0};
    buffer_add(&request, bytes_at(&header, sizeof header));
    buffer_add(&request, body);
    struct {
        struct nlmsghdr header;
        struct nlmsgerr result;
    } reply = {0};
    TRY(send(routes, request.memory, request.size, 0) >= 0 &&
        recv(routes, &reply, sizeof reply, 0) >= 0);
    errno = -reply.result.error;
    return errno == 0 || errno == EEXIST;
}

static Bytes address_bytes(const Address *address) {
    return address_is_ipv4(*address) ? bytes_at(address->bytes + 12, 4)
                                     : bytes_at(address->bytes, 16);
}

bool loopback_add_address(int routes, Address address) {
    bool ipv4 = address_is_ipv4(address);
    struct rtmsg route = {.rtm_family = ipv4 ? AF_INET : AF_INET6,
                          .rtm_dst_len = ipv4 ? 32 : 128,
                          .rtm_table = RT_TABLE_LOCAL,
                          .rtm_protocol = RTPROT_STATIC,
                          .rtm_scope = RT_SCOPE_HOST,
                          .rtm_type = RTN_LOCAL};
    AUTO_BUFFER Buffer body = {0};
    buffer_add(&body, bytes_at(&route, sizeof route));
    add_attribute(&body, RTA_DST, address_bytes(&address));
    add_attribute(&body, RTA_OIF, bytes_at(&(int){LOOPBACK_INDEX}, sizeof(int)));
    return ask_kernel(routes, RTM_NEWROUTE, buffer_bytes(&body)) ||
           fail_errno("cannot route %s inside", address_text(address));
}

static int resolver_socket(Address resolver, int type) {
    struct sockaddr_storage name;
    socklen_t size = address_to_socket(resolver, 53, &name);
    AUTO_CLOSE int fd = socket(AF_INET, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    bool good = fd >= 0 && bind(fd, (struct sockaddr *)&name, size) == 0 &&
                (type == SOCK_DGRAM || listen(fd, 64) == 0);
    return good ? take_fd(&fd) : -1;
}

bool loopback_start(BoxSockets *out) {
    Address resolver = address_from_ipv4(SYNTHETIC_BASE + 1);
    struct ifinfomsg link = {
        .ifi_index = LOOPBACK_INDEX, .ifi_flags = IFF_UP, .ifi_change = IFF_UP};
    /* On this device, an address with a prefix makes its whole range local. */
    struct ifaddrmsg range = {
        .ifa_family = AF_INET, .ifa_prefixlen = SYNTHETIC_BITS, .ifa_index = LOOPBACK_INDEX};
    AUTO_BUFFER Buffer body = {0};
    buffer_add(&body, bytes_at(&range, sizeof range));
    add_attribute(&body, IFA_LOCAL, address_bytes(&resolver));
    return ((out->routes = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE)) >= 0 &&
            ask_kernel(out->routes, RTM_NEWLINK, bytes_at(&link, sizeof link)) &&
            ask_kernel(out->routes, RTM_NEWADDR, buffer_bytes(&body)) &&
            (out->dns_udp = resolver_socket(resolver, SOCK_DGRAM)) >= 0 &&
            (out->dns_tcp = resolver_socket(resolver, SOCK_STREAM)) >= 0) ||
           fail_errno("cannot set up the box's network");
}
