/* HOST:PORT and [IPV6]:PORT. */
#pragma once

#include <netdb.h>

#include "config/key.h"

struct address {
    const char *text; /* NULL when not given. */
    char host[256];
    char port[6];
};

config_parser address_parse; /* Looks nothing up. */

/* May block on a name look-up, so it is for start-up. Release the list with freeaddrinfo. */
MUST_USE struct addrinfo *address_resolve(const struct address *address, int socket_type,
                                          struct error *err);
