/* From a host's name to its addresses, with or without waiting. */
#pragma once

#include <netinet/in.h>

#include "net/address.h"

enum { LOOKUP_MOST_ENDPOINTS = 8 };

union endpoint {
    struct sockaddr any;
    struct sockaddr_in ipv4;
    struct sockaddr_in6 ipv6;
};

struct endpoints {
    int failure; /* getaddrinfo's, where `count` is 0. */
    size_t count;
    union endpoint items[LOOKUP_MOST_ENDPOINTS];
};

/* `flags` are getaddrinfo's. It may block, unless they have AI_NUMERICHOST. */
struct endpoints lookup_now(const struct address *address, int flags);

/* Looks it up on a thread, which shares nothing with the caller. Returns a descriptor from which
 * one struct endpoints can be read when it is done, and which may be closed at any time; or -1. */
MUST_USE int lookup_start(const struct address *address, struct error *err);

/* False, with `err` filled, if there are none. */
MUST_USE bool lookup_check(const struct endpoints *endpoints, const struct address *address,
                           struct error *err);
