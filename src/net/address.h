/* HOST:PORT and [IPV6]:PORT. The clients use this file too, so it needs only the C library. */
#pragma once

#include <net/if.h>
#include <netdb.h>

#include "base/error.h"

struct address {
    char text[272]; /* As it was written, for messages. Empty when not given. */
    char host[256];
    char port[6];
};

/* Reads the first `length` bytes of `text`, and looks nothing up. A failure is an ERROR_USAGE. */
MUST_USE bool address_parse(const char *text, size_t length, struct address *address,
                            struct error *err);

/* The same as a config_parser. KEY_ADDRESS puts it in a row of a key table. */
struct config_key;
bool address_parse_key(const struct config_key *key, const char *text, void *field,
                       struct error *err);
#define KEY_ADDRESS(settings, field)                                                               \
    CONFIG_FIELD(settings, field, struct address, address_parse_key)

struct shown_address {
    char text[INET6_ADDRSTRLEN + IF_NAMESIZE + 10];
};

/* In the form that address_parse reads. */
struct shown_address address_show(const struct sockaddr *address, socklen_t length);

bool address_is_multicast(const struct sockaddr *address);

/* May block on a name look-up, so it is for start-up. Release the list with freeaddrinfo. */
MUST_USE struct addrinfo *address_resolve(const struct address *address, int socket_type,
                                          struct error *err);
