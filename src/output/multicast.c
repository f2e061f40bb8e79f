#include "output/multicast.h"

#include <errno.h>
#include <netinet/in.h>

static bool is_group(const struct addrinfo *address)
{
    if (address->ai_family == AF_INET6)
        return IN6_IS_ADDR_MULTICAST(&((const struct sockaddr_in6 *)address->ai_addr)->sin6_addr);
    return IN_MULTICAST(ntohl(((const struct sockaddr_in *)address->ai_addr)->sin_addr.s_addr));
}

static bool set_options(int fd, int family, int ttl, int interface)
{
    if (family == AF_INET6)
        return setsockopt(fd, IPPROTO_IPV6, IPV6_MULTICAST_HOPS, &ttl, sizeof ttl) == 0 &&
               setsockopt(fd, IPPROTO_IPV6, IPV6_MULTICAST_IF, &interface, sizeof interface) == 0;
    struct ip_mreqn request = {.imr_ifindex = interface};
    return setsockopt(fd, IPPROTO_IP, IP_MULTICAST_TTL, &ttl, sizeof ttl) == 0 &&
           setsockopt(fd, IPPROTO_IP, IP_MULTICAST_IF, &request, sizeof request) == 0;
}

bool multicast_configure(int fd, const struct addrinfo *destination,
                         const struct output_settings *settings, struct error *err)
{
    if (!is_group(destination)) {
        if (settings->interface || settings->ttl != 1)
            config_warn(settings->section, settings->interface ? "interface" : "ttl",
                        "has no effect, since %s is no multicast group", settings->address.host);
        return true;
    }

    unsigned interface = settings->interface ? if_nametoindex(settings->interface) : 0;
    if (settings->interface && interface == 0)
        return error_set(err, "there is no interface '%s'; ip link lists their names",
                         settings->interface);
    return set_options(fd, destination->ai_family, (int)settings->ttl, (int)interface) ||
           error_set_errno(err, errno, "cannot set up multicast to %s", settings->address.text);
}
