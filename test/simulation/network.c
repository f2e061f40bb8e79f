/* The UDP output's socket, and its receiver. The socket is a local one, which fills up while the
 * receiver dawdles. Datagrams are lost only when a send fails for lack of a route. */
#include <errno.h>
#include <netinet/in.h>
#include <string.h>
#include <unistd.h>

#include "base/thread.h"
#include "test/simulation/reader.h"
#include "wire/piece.h"

static struct {
    struct thread thread;
    int fd;
    bool is_open, is_over, has_dawdled;
    bool has_no_route[1 << 16]; /* By message number. */
    struct piece_header expected;
    struct buffer message;
    struct reader reader;
} receiver;

static void take_message(void)
{
    /* After a loss, the next hello lets a receiver start again. */
    if (receiver.reader.has_hello ||
        memmem(receiver.message.data, receiver.message.size, "\"hello\"", strlen("\"hello\"")))
        reader_feed(&receiver.reader, receiver.message.data, receiver.message.size);
    CHECK(receiver.reader.unread.size == 0);
    buffer_clear(&receiver.message);
}

static void take_datagram(const char *bytes, size_t size)
{
    struct piece_header header, *expected = &receiver.expected;
    CHECK(size > sizeof header && size <= story.mtu);
    memcpy(&header, bytes, sizeof header);
    for (; expected->message < header.message; expected->message++) {
        CHECK(receiver.has_no_route[expected->message]);
        expected->piece = 0;
        buffer_clear(&receiver.message);
        buffer_free(&receiver.reader.unread);
        receiver.reader = (struct reader){1};
        sights->lost_datagrams++;
    }
    CHECK(header.message == expected->message && header.piece == expected->piece++);
    buffer_append(&receiver.message, bytes + sizeof header, size - sizeof header);
    if (expected->piece < header.pieces)
        return;
    take_message();
    *expected = (struct piece_header){.message = header.message + 1};
}

static void receive(void *unused)
{
    (void)unused;
    uint32_t dawdle_chance = one_in(2) ? 20 : 0;
    for (;;) {
        char bytes[WIRE_MAX_DATAGRAM_BYTES];
        world_wait(&(struct pollfd){receiver.fd, POLLIN}, 1, NO_DEADLINE);
        ssize_t size = read(receiver.fd, bytes, sizeof bytes);
        if (size <= 0)
            return;
        take_datagram(bytes, (size_t)size);
        if (!receiver.is_over && one_in(dawdle_chance)) {
            receiver.has_dawdled = true;
            world_sleep(random_ns(NS_PER_S));
        }
    }
}

/* NOLINTBEGIN(*-reserved-identifier,cert-dcl*): the linker's names. */
typeof(socket) __real_socket, __wrap_socket;
typeof(sendmsg) __real_sendmsg;
typeof(sendmmsg) __wrap_sendmmsg;

int __wrap_socket(int family, int type, int protocol)
{
    if (family != AF_INET)
        return __real_socket(family, type, protocol);
    int fds[2];
    struct error err;
    CHECK(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, fds) == 0);
    setsockopt(fds[0], SOL_SOCKET, SO_SNDBUF, &(int){8192}, sizeof(int));
    receiver.fd = fds[1];
    receiver.is_open = true;
    receiver.reader = (struct reader){1, .is_from_start = true};
    CHECK(thread_start(&receiver.thread, "receiver", THREAD_EQUAL, receive, NULL, &err));
    return fds[0];
}

int __wrap_sendmmsg(int fd, struct mmsghdr *messages, unsigned count, int flags)
{
    if (one_in(story.no_route_chance)) {
        const struct piece_header *header = messages[0].msg_hdr.msg_iov[0].iov_base;
        CHECK(header->message < COUNT_OF(receiver.has_no_route));
        receiver.has_no_route[header->message] = true;
        errno = ENETUNREACH;
        return -1;
    }
    unsigned sent = 0, most = one_in(story.short_send_chance) ? random_up_to(count) : count;
    for (; sent < most; sent++) {
        struct msghdr message = messages[sent].msg_hdr;
        message.msg_name = NULL;
        if (__real_sendmsg(fd, &message, flags) < 0)
            break;
    }
    errno = EAGAIN;
    return sent > 0 ? (int)sent : -1;
}
/* NOLINTEND(*-reserved-identifier,cert-dcl*) */

void network_finish(void)
{
    if (!receiver.is_open)
        return;
    receiver.is_over = true;
    thread_join(&receiver.thread);
    close(receiver.fd);
    CHECK(receiver.reader.has_ended || !receiver.reader.has_hello || receiver.has_dawdled ||
          story.no_route_chance);
    sights->udp_streams += receiver.reader.has_ended;
    buffer_free(&receiver.message);
    buffer_free(&receiver.reader.unread);
}
