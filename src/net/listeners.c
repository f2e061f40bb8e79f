#include "net/listeners.h"

#include <errno.h>
#include <netinet/in.h>
#include <string.h>
#include <unistd.h>

#include "net/allow.h"

static bool is_repeated(const struct addrinfo *list, const struct addrinfo *address)
{
    for (; list != address; list = list->ai_next) {
        if (list->ai_addrlen == address->ai_addrlen &&
            memcmp(list->ai_addr, address->ai_addr, list->ai_addrlen) == 0)
            return true;
    }
    return false;
}

/* Returns 0 or an errno. */
static int listen_on(struct listeners *listeners, const struct addrinfo *address, int backlog)
{
    int fd = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return errno;
    /* IPV6_V6ONLY is turned off so that [::] takes IPv4 too, whatever the system's default. */
    if (setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) != 0 ||
        (address->ai_family == AF_INET6 &&
         setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){0}, sizeof(int)) != 0) ||
        bind(fd, address->ai_addr, address->ai_addrlen) != 0 || listen(fd, backlog) != 0) {
        int failure = errno;
        close(fd);
        return failure;
    }
    listeners->fds[listeners->count++] = fd;
    listeners->are_loopback =
        listeners->are_loopback && allow_admits(ALLOW_LOOPBACK, address->ai_addr);
    return 0;
}

bool listeners_open(struct listeners *listeners, const struct address *address, int backlog,
                    struct error *err)
{
    *listeners = (struct listeners){.are_loopback = true};
    struct addrinfo *list = address_resolve(address, SOCK_STREAM, err);
    if (!list)
        return false;

    int failure = 0;
    for (struct addrinfo *each = list;
         each && failure != EADDRINUSE && listeners->count < MAX_LISTENERS; each = each->ai_next)
        failure = is_repeated(list, each) ? failure : listen_on(listeners, each, backlog);
    freeaddrinfo(list);

    if (failure == EADDRINUSE) {
        while (listeners->count > 0)
            close(listeners->fds[--listeners->count]);
        return error_set(err, "%s is in use; stop the other program or choose another port",
                         address->text);
    }
    return listeners->count > 0 ||
           error_set_errno(err, failure, "cannot listen on %s", address->text);
}
