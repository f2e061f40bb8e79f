#include "base/listener_mark.h"

#include <fcntl.h>
#include <netinet/in.h>

/* An IPv4 address stands for itself. These three are not loopback addresses of IPv4. */
enum { HOST_ANY_IPV4 = 0, HOST_ANY_IPV6, HOST_LOOPBACK_IPV6, HOST_OTHER };

static uint32_t host_of(const struct sockaddr *address)
{
    if (address->sa_family == AF_INET6) {
        const struct in6_addr *host = &((const struct sockaddr_in6 *)address)->sin6_addr;
        if (IN6_IS_ADDR_V4MAPPED(host) && host->s6_addr[12] == IN_LOOPBACKNET)
            return ntohl(host->s6_addr32[3]);
        return IN6_IS_ADDR_LOOPBACK(host)      ? HOST_LOOPBACK_IPV6
               : IN6_IS_ADDR_UNSPECIFIED(host) ? HOST_ANY_IPV6
                                               : HOST_OTHER;
    }
    uint32_t host = ntohl(((const struct sockaddr_in *)address)->sin_addr.s_addr);
    return host == INADDR_ANY || host >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET ? host : HOST_OTHER;
}

static struct flock byte_for(uint32_t host, const struct sockaddr *address, short type)
{
    /* Both families have the port in the same place. */
    uint16_t port = ntohs(((const struct sockaddr_in *)address)->sin_port);
    /* Locks on neighbouring bytes would merge. */
    return (struct flock){.l_type = type, .l_start = ((off_t)host << 16 | port) * 2, .l_len = 1};
}

static void mark(int file_fd, uint32_t host, const struct sockaddr *address)
{
    struct flock lock = byte_for(host, address, F_RDLCK);
    fcntl(file_fd, F_OFD_SETLK, &lock);
}

void listener_mark_set(int file_fd, int listener_fd)
{
    struct sockaddr_in6 storage = {0};
    struct sockaddr *address = (struct sockaddr *)&storage;
    if (getsockname(listener_fd, address, &(socklen_t){sizeof storage}) != 0 ||
        host_of(address) == HOST_OTHER)
        return;
    mark(file_fd, host_of(address), address);
    int is_ipv6_only = 1;
    if (host_of(address) == HOST_ANY_IPV6)
        getsockopt(listener_fd, IPPROTO_IPV6, IPV6_V6ONLY, &is_ipv6_only,
                   &(socklen_t){sizeof is_ipv6_only});
    if (!is_ipv6_only)
        mark(file_fd, HOST_ANY_IPV4, address);
}

static bool is_marked(int file_fd, uint32_t host, const struct sockaddr *address)
{
    struct flock lock = byte_for(host, address, F_WRLCK);
    return fcntl(file_fd, F_OFD_GETLK, &lock) == 0 && lock.l_type == F_RDLCK && lock.l_len == 1;
}

bool is_loopback_address(const struct sockaddr *address)
{
    return host_of(address) == HOST_LOOPBACK_IPV6 || host_of(address) > HOST_OTHER;
}

bool listener_mark_is_set(int file_fd, const struct sockaddr *server)
{
    uint32_t host = host_of(server);
    return is_loopback_address(server) &&
           (is_marked(file_fd, host, server) ||
            is_marked(file_fd, host == HOST_LOOPBACK_IPV6 ? HOST_ANY_IPV6 : HOST_ANY_IPV4, server));
}
