/* HOST:PORT and [IPV6]:PORT. */
#pragma once

#include <net/if.h>
#include <netdb.h>

#include "config/key.h"

struct address {
    const char *text; /* NULL when not given. */
    char host[256];
    char port[6];
};

config_parser address_parse; /* Looks nothing up. */

struct shown_address {
    char text[INET6_ADDRSTRLEN + IF_NAMESIZE + 10];
};

/* In the form that address_parse reads. */
struct shown_address address_show(const struct sockaddr *address, socklen_t length);

/* May block on a name look-up, so it is for start-up. Release the list with freeaddrinfo. */
MUST_USE struct addrinfo *address_resolve(const struct address *address, int socket_type,
                                          struct error *err);
