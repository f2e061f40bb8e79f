#include "client/lib/udp.h"

#include <errno.h>
#include <unistd.h>

#include "client/lib/lookup.h"

/* The pieces of a batch come in one burst. Linux grants up to net.core.rmem_max. */
enum { RECEIVE_BUFFER_BYTES = 16 << 20 };

static bool is_group(const union endpoint *endpoint)
{
    return endpoint->any.sa_family == AF_INET6
               ? IN6_IS_ADDR_MULTICAST(&endpoint->ipv6.sin6_addr)
               : IN_MULTICAST(ntohl(endpoint->ipv4.sin_addr.s_addr));
}

static bool join(int fd, union endpoint *group, unsigned interface)
{
    /* Any number of programs on a machine may listen to a group. */
    if (setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) != 0)
        return false;
    if (group->any.sa_family == AF_INET) {
        struct ip_mreqn request = {group->ipv4.sin_addr, .imr_ifindex = (int)interface};
        return setsockopt(fd, IPPROTO_IP, IP_ADD_MEMBERSHIP, &request, sizeof request) == 0;
    }
    if (interface > 0)
        group->ipv6.sin6_scope_id = interface;
    struct ipv6_mreq request = {group->ipv6.sin6_addr, group->ipv6.sin6_scope_id};
    return setsockopt(fd, IPPROTO_IPV6, IPV6_JOIN_GROUP, &request, sizeof request) == 0;
}

static bool set_up(int fd, const struct address *address, union endpoint *endpoint,
                   struct error *err)
{
    unsigned interface = address->interface[0] ? if_nametoindex(address->interface) : 0;
    if (address->interface[0] && !is_group(endpoint))
        return error_set(err, "%s is no multicast group, so it takes no interface", address->host);
    if (address->interface[0] && interface == 0)
        return error_set(err, "there is no interface '%s'; ip link lists their names",
                         address->interface);

    setsockopt(fd, SOL_SOCKET, SO_RCVBUF, &(int){RECEIVE_BUFFER_BYTES}, sizeof(int));
    if ((!is_group(endpoint) || join(fd, endpoint, interface)) &&
        bind(fd, &endpoint->any, sizeof *endpoint) == 0)
        return true;
    int failure = errno;
    if (is_group(endpoint))
        return error_set_errno(err, failure, "cannot join %s%s", address->shown,
                               interface ? "" : " (?interface=NAME says where)");
    return error_set_errno(err, failure, "cannot listen on %s%s", address->shown,
                           failure == EADDRNOTAVAIL
                               ? " (give an address of this machine or 0.0.0.0, not the daemon's)"
                               : "");
}

int udp_listen(const struct address *address, struct error *err)
{
    struct endpoints endpoints = lookup_now(address, 0);
    if (!lookup_check(&endpoints, address, err))
        return -1;
    int fd = socket(endpoints.items->any.sa_family, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0) {
        error_set_errno(err, errno, "cannot make a socket for %s", address->shown);
        return -1;
    }
    if (set_up(fd, address, endpoints.items, err))
        return fd;
    close(fd);
    return -1;
}
