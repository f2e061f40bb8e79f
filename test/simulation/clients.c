/* The TCP outputs' sockets, and those who read them. They are local sockets, because on those what
 * is sent has arrived when the call returns. The output `steady` has one client that reads at once,
 * and `shared` has some that dawdle, stall, vanish and come back. */
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/thread.h"
#include "net/listeners.h"
#include "test/simulation/reader.h"

enum { MOST_CLIENTS = 4 };

struct client {
    struct thread thread;
    uint32_t every;
    bool is_steady;
};

static struct client clients[MOST_CLIENTS];
static bool is_over;

static int make_socket(const char *port, struct sockaddr_un *address)
{
    *address = (struct sockaddr_un){AF_UNIX};
    snprintf(address->sun_path + 1, sizeof address->sun_path - 1, "roicast-%d-%s", getpid(), port);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    CHECK(fd >= 0);
    return fd;
}

bool listeners_open(struct listeners *listeners, const struct address *address, int backlog,
                    struct error *err)
{
    (void)err;
    struct sockaddr_un own;
    *listeners = (struct listeners){{make_socket(address->port, &own)}, 1};
    CHECK(bind(listeners->fds[0], (struct sockaddr *)&own, sizeof own) == 0 &&
          listen(listeners->fds[0], backlog) == 0);
    return true;
}

/* NOLINTBEGIN(*-reserved-identifier,cert-dcl*): the linker's names. */
typeof(sendmsg) __real_sendmsg, __wrap_sendmsg;

ssize_t __wrap_sendmsg(int fd, const struct msghdr *message, int flags)
{
    setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &(int){4096}, sizeof(int));
    if (!one_in(story.short_send_chance))
        return __real_sendmsg(fd, message, flags);
    size_t size = random_up_to((uint32_t)message->msg_iov[0].iov_len);
    if (size > 0)
        return send(fd, message->msg_iov[0].iov_base, size, flags);
    errno = one_in(2) ? EAGAIN : EINTR;
    return -1;
}
/* NOLINTEND(*-reserved-identifier,cert-dcl*) */

/* True if the daemon has closed the connection. */
static bool read_on(int fd, struct reader *reader)
{
    uint32_t stall_chance = one_in(2) ? 30 : 0, vanish_chance = one_in(2) ? 60 : 0;
    for (;;) {
        char bytes[8192];
        world_wait(&(struct pollfd){fd, POLLIN}, 1, NO_DEADLINE);
        ssize_t count = read(fd, bytes, reader->is_prompt ? sizeof bytes : 1 + random_up_to(999));
        if (count <= 0)
            return true;
        reader_feed(reader, bytes, (size_t)count);
        if (reader->is_prompt || is_over)
            continue;
        if (one_in(vanish_chance))
            return false;
        world_sleep(random_ns(one_in(stall_chance) ? 5 * NS_PER_S : 10 * NS_PER_MS));
    }
}

static void run_client(void *argument)
{
    const struct client *client = argument;
    while (!is_over) {
        world_sleep(random_ns(client->is_steady ? 50 * NS_PER_MS : NS_PER_S));
        struct sockaddr_un address;
        int fd = make_socket(client->is_steady ? "1" : "2", &address);
        struct reader reader = {client->every, .is_prompt = client->is_steady};
        bool is_connected = connect(fd, (struct sockaddr *)&address, sizeof address) == 0;
        if (is_connected && !read_on(fd, &reader))
            sights->vanished_clients++;
        sights->prompt_readers += client->is_steady && reader.frames > 0;
        if (client->is_steady && reader.has_hello)
            CHECK(reader.has_ended && reader.unread.size == 0 && !reader.was_behind);
        buffer_free(&reader.unread);
        close(fd);
        if (client->is_steady && is_connected)
            return;
    }
}

void clients_start(uint32_t every)
{
    struct error err;
    for (size_t i = 0, count = 1 + random_up_to(MOST_CLIENTS - 1); i < count; i++) {
        clients[i] = (struct client){.every = i == 0 ? 1 : every, .is_steady = i == 0};
        CHECK(thread_start(&clients[i].thread, "client", THREAD_EQUAL, run_client, &clients[i],
                           &err));
    }
}

void clients_finish(void)
{
    is_over = true;
    for (size_t i = 0; i < MOST_CLIENTS; i++)
        thread_join(&clients[i].thread);
}
