#include "client/lib/lookup.h"

#include <errno.h>
#include <netdb.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"

struct lookup_request {
    struct address address;
    int fd;
};

struct endpoints lookup_now(const struct address *address, int flags)
{
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = flags | AI_NUMERICSERV};
    struct addrinfo *list = NULL;
    struct endpoints found = {getaddrinfo(address->host, address->port, &hints, &list)};
    if (found.failure)
        return found;
    for (struct addrinfo *at = list; at && found.count < LOOKUP_MOST_ENDPOINTS; at = at->ai_next)
        memcpy(&found.items[found.count++], at->ai_addr,
               MIN(at->ai_addrlen, sizeof(union endpoint)));
    freeaddrinfo(list);
    return found;
}

static void *run_lookup(void *argument)
{
    struct lookup_request request = *(struct lookup_request *)argument;
    free(argument);
    struct endpoints found = lookup_now(&request.address, 0);
    send(request.fd, &found, sizeof found, MSG_NOSIGNAL);
    close(request.fd);
    return NULL;
}

/* The program's signals are not for this thread. Returns 0 or an errno. */
static int start_thread(struct lookup_request *request)
{
    sigset_t all, before;
    pthread_t thread;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int failure = pthread_create(&thread, NULL, run_lookup, request);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (!failure)
        pthread_detach(thread);
    return failure;
}

int lookup_start(const struct address *address, struct error *err)
{
    struct lookup_request *request = memory_new(1, sizeof *request, "a look-up", err);
    if (!request)
        return -1;
    int ends[2], failure;
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) != 0) {
        failure = errno;
    } else {
        *request = (struct lookup_request){*address, ends[1]};
        if (!(failure = start_thread(request)))
            return ends[0];
        close(ends[0]);
        close(ends[1]);
    }
    free(request);
    error_set_errno(err, failure, "cannot look up %s", address->host);
    return -1;
}

bool lookup_check(const struct endpoints *endpoints, const struct address *address,
                  struct error *err)
{
    return endpoints->count > 0 ||
           error_set(err, "cannot look up %s: %s", address->host, gai_strerror(endpoints->failure));
}
