/* The sockets that listen on one address. A name may stand for IPv4 and IPv6. */
#pragma once

#include "net/address.h"

enum { MAX_LISTENERS = 4 };

struct listeners {
    int fds[MAX_LISTENERS]; /* Non-blocking, and the caller's to close. */
    size_t count;
    bool are_loopback; /* All of them. */
};

/* May block on a name look-up. After a failure there are none. */
MUST_USE bool listeners_open(struct listeners *listeners, const struct address *address,
                             int backlog, struct error *err);
