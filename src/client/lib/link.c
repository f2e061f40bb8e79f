#include "client/lib/link.h"

#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "base/clock.h"

/* The pieces of a batch come in one burst. Linux grants up to net.core.rmem_max. */
enum { RECEIVE_BUFFER_BYTES = 16 << 20 };

static bool join_group(int fd, union endpoint *group, unsigned interface)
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

static bool set_up_udp(int fd, const struct url *url, union endpoint *endpoint, struct error *err)
{
    bool is_group = address_is_multicast(&endpoint->any);
    unsigned interface = url->interface[0] ? if_nametoindex(url->interface) : 0;
    if (url->interface[0] && !is_group)
        return error_set(err, "%s is no multicast group, so it takes no interface",
                         url->address.host);
    if (url->interface[0] && interface == 0)
        return error_set(err, "there is no interface '%s'; ip link lists their names",
                         url->interface);

    setsockopt(fd, SOL_SOCKET, SO_RCVBUF, &(int){RECEIVE_BUFFER_BYTES}, sizeof(int));
    if ((!is_group || join_group(fd, endpoint, interface)) &&
        bind(fd, &endpoint->any, sizeof *endpoint) == 0)
        return true;
    int failure = errno;
    if (is_group)
        return error_set_errno(err, failure, "cannot join %s%s", url->address.text,
                               interface ? "" : " (?interface=NAME says where)");
    return error_set_errno(err, failure, "cannot listen on %s%s", url->address.text,
                           failure == EADDRNOTAVAIL
                               ? " (give an address of this machine or 0.0.0.0, not the daemon's)"
                               : "");
}

/* Listens at the address, or joins it if it is a group. Returns a non-blocking socket, or -1. */
static int udp_listen(const struct url *url, struct error *err)
{
    struct endpoints endpoints = lookup_now(&url->address, 0);
    if (!lookup_check(&endpoints, &url->address, err))
        return -1;
    int fd = socket(endpoints.items->any.sa_family, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0) {
        error_set_errno(err, errno, "cannot make a socket for %s", url->address.text);
        return -1;
    }
    if (set_up_udp(fd, url, endpoints.items, err))
        return fd;
    close(fd);
    return -1;
}

#define SHORTEST_RETRY_DELAY_NS (50 * NS_PER_MS)
#define LONGEST_RETRY_DELAY_NS (2 * NS_PER_S)
#define CONNECT_TIMEOUT_NS (5 * NS_PER_S)

static bool watch(struct link *link, int operation, int fd, uint32_t events)
{
    return epoll_ctl(link->poll_fd, operation, fd, &(struct epoll_event){events}) == 0;
}

static void drop_fd(struct link *link)
{
    /* Closing would not end the watch while a forked child has the descriptor too. */
    if (link->is_watched)
        watch(link, EPOLL_CTL_DEL, link->fd, 0);
    if (link->fd >= 0)
        close(link->fd);
    link->fd = -1;
    link->is_watched = false;
}

/* Setting the timer also takes back its last expiry. */
static void enter(struct link *link, enum link_state state, int64_t due_ns)
{
    struct itimerspec when = {0};
    if (due_ns != NO_DEADLINE)
        when.it_value = (struct timespec){due_ns / NS_PER_S, due_ns % NS_PER_S};
    timerfd_settime(link->timer_fd, TFD_TIMER_ABSTIME, &when, NULL);
    link->state = state;
    link->due_ns = due_ns;
}

static enum link_outcome lose(struct link *link)
{
    drop_fd(link);
    enter(link, LINK_RETRY_WAIT, clock_now_ns() + link->retry_delay_ns);
    link->retry_delay_ns = MIN(2 * link->retry_delay_ns, LONGEST_RETRY_DELAY_NS);
    return LINK_LOST;
}

/* An output may send nothing for a long time, so TCP keepalive detects a dead peer. */
static void keep_alive(int fd)
{
    setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &(int){3}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPINTVL, &(int){1}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPCNT, &(int){5}, sizeof(int));
}

/* `failure` is the errno of the previous endpoint. */
static enum link_outcome connect_to_next(struct link *link, int failure, struct error *err)
{
    for (; link->tried_count < link->endpoints.count; failure = errno) {
        const union endpoint *endpoint = &link->endpoints.items[link->tried_count++];
        drop_fd(link);
        link->fd = socket(endpoint->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
        link->is_watched =
            link->fd >= 0 &&
            (connect(link->fd, &endpoint->any, sizeof *endpoint) == 0 || errno == EINPROGRESS) &&
            watch(link, EPOLL_CTL_ADD, link->fd, EPOLLOUT);
        if (link->is_watched) {
            keep_alive(link->fd);
            enter(link, LINK_CONNECTING, clock_now_ns() + CONNECT_TIMEOUT_NS);
            return LINK_IDLE;
        }
    }
    error_set_errno(err, failure, "cannot connect to %s", link->url.address.text);
    return lose(link);
}

/* A name is looked up for each attempt, since a board may come back with another address. */
static enum link_outcome begin(struct link *link, struct error *err)
{
    link->tried_count = 0;
    link->endpoints = lookup_now(&link->url.address, AI_NUMERICHOST);
    if (link->endpoints.count > 0)
        return connect_to_next(link, 0, err);
    if ((link->fd = lookup_start(&link->url.address, err)) < 0)
        return lose(link);
    if (!(link->is_watched = watch(link, EPOLL_CTL_ADD, link->fd, EPOLLIN))) {
        error_set_errno(err, errno, "cannot look up %s", link->url.address.host);
        return lose(link);
    }
    enter(link, LINK_LOOKING_UP, NO_DEADLINE);
    return LINK_IDLE;
}

static enum link_outcome finish_lookup(struct link *link, struct error *err)
{
    if (read(link->fd, &link->endpoints, sizeof link->endpoints) < 0 && errno == EAGAIN)
        return LINK_IDLE;
    return lookup_check(&link->endpoints, &link->url.address, err) ? connect_to_next(link, 0, err)
                                                                   : lose(link);
}

static bool is_ready_for(int fd, short events)
{
    return poll(&(struct pollfd){fd, events}, 1, 0) > 0;
}

static enum link_outcome finish_connecting(struct link *link, struct error *err)
{
    int failure = ETIMEDOUT;
    if (is_ready_for(link->fd, POLLOUT))
        getsockopt(link->fd, SOL_SOCKET, SO_ERROR, &failure, &(socklen_t){sizeof failure});
    else if (clock_now_ns() < link->due_ns)
        return LINK_IDLE;
    if (failure || !watch(link, EPOLL_CTL_MOD, link->fd, EPOLLIN))
        return connect_to_next(link, failure ? failure : errno, err);
    enter(link, LINK_OPEN, NO_DEADLINE);
    return LINK_IDLE;
}

static enum link_outcome receive(struct link *link, char *bytes, size_t *size, struct error *err)
{
    enum transport transport = link->url.transport;
    /* Standard input is shared with others, so it is never made non-blocking. */
    if (transport == TRANSPORT_FILE && link->is_watched && !is_ready_for(link->fd, POLLIN))
        return LINK_IDLE;
    ssize_t count = read(link->fd, bytes, *size);
    int failure = count < 0 ? errno : 0;
    *size = (size_t)MAX(count, 0);
    if (count > 0 || (count == 0 && transport == TRANSPORT_UDP))
        return LINK_DATA;
    if (failure == EAGAIN || failure == EINTR || transport == TRANSPORT_UDP)
        return LINK_IDLE;

    if (transport == TRANSPORT_TCP) {
        error_set_errno(err, failure,
                        failure ? "lost the connection to %s" : "%s closed the connection",
                        link->url.address.text);
        return lose(link);
    }
    drop_fd(link);
    link->state = LINK_CLOSED;
    if (failure)
        error_set_errno(err, failure, "cannot read the file");
    return failure ? LINK_LOST : LINK_ENDED;
}

enum link_outcome link_read(struct link *link, char *bytes, size_t *size, struct error *err)
{
    switch (link->state) {
    case LINK_RETRY_WAIT:
        return clock_now_ns() < link->due_ns ? LINK_IDLE : begin(link, err);
    case LINK_LOOKING_UP:
        return finish_lookup(link, err);
    case LINK_CONNECTING:
        return finish_connecting(link, err);
    case LINK_OPEN:
        return receive(link, bytes, size, err);
    default:
        return LINK_ENDED;
    }
}

void link_confirm(struct link *link)
{
    link->retry_delay_ns = SHORTEST_RETRY_DELAY_NS;
}

bool link_is_regular_file(const struct link *link)
{
    return link->url.transport == TRANSPORT_FILE && !link->is_watched;
}

void link_set_ready(struct link *link, bool is_ready)
{
    is_ready = is_ready || link_is_regular_file(link);
    if (is_ready && !link->is_ready)
        wake_signal(&link->ready);
    else if (!is_ready && link->is_ready)
        wake_clear(&link->ready);
    link->is_ready = is_ready;
}

bool link_wait(const struct link *link, int64_t deadline_ns)
{
    int64_t left_ms = (deadline_ns - clock_now_ns()) / NS_PER_MS + 1;
    return poll(&(struct pollfd){link->poll_fd, POLLIN}, 1,
                deadline_ns == NO_DEADLINE ? -1 : (int)MIN(MAX(left_ms, 0), INT32_MAX)) > 0;
}

static int open_file(const char *path, struct error *err)
{
    bool is_standard = strcmp(path, "-") == 0;
    int fd = is_standard ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                         : open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0)
        error_set_errno(err, errno, "cannot open the file '%s'%s", path,
                        is_standard || strchr(path, '/') ? "" : " (a daemon is HOST:PORT)");
    return fd;
}

static bool open_source(struct link *link, struct error *err)
{
    struct url *url = &link->url;
    if (url->transport == TRANSPORT_TCP) {
        enter(link, LINK_RETRY_WAIT, clock_now_ns());
        return true;
    }
    link->fd = url->transport == TRANSPORT_UDP ? udp_listen(url, err) : open_file(url->path, err);
    url->path = NULL; /* It is the caller's. */
    if (link->fd < 0)
        return false;
    link->state = LINK_OPEN;
    link->is_watched = watch(link, EPOLL_CTL_ADD, link->fd, EPOLLIN);
    if (!link->is_watched && errno != EPERM)
        return error_set_errno(err, errno, "cannot watch for messages");
    link_set_ready(link, false);
    return true;
}

bool link_open(struct link *link, const char *address, struct error *err)
{
    *link = (struct link){
        .poll_fd = -1, .fd = -1, .timer_fd = -1, .retry_delay_ns = SHORTEST_RETRY_DELAY_NS};
    if (!url_parse(address, &link->url, err) || !wake_open(&link->ready, err))
        return false;
    if ((link->poll_fd = epoll_create1(EPOLL_CLOEXEC)) < 0 ||
        (link->timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK)) < 0 ||
        !watch(link, EPOLL_CTL_ADD, link->timer_fd, EPOLLIN) ||
        !watch(link, EPOLL_CTL_ADD, link->ready.fd, EPOLLIN))
        return error_set_errno(err, errno, "cannot watch for messages");
    return open_source(link, err);
}

/* No watch is ended here: a forked child that closes its client would end its parent's. */
void link_close(struct link *link)
{
    int fds[] = {link->fd, link->timer_fd, link->poll_fd};
    for (size_t i = 0; i < COUNT_OF(fds); i++) {
        if (fds[i] >= 0)
            close(fds[i]);
    }
    wake_close(&link->ready);
}
