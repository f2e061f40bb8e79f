/* The addresses that roicast.h lists, taken apart. */
#pragma once

#include <net/if.h>

#include "base/error.h"

enum transport { TRANSPORT_TCP, TRANSPORT_UDP, TRANSPORT_FILE };

struct address {
    enum transport transport;
    char host[256], port[6];
    char shown[272];             /* HOST:PORT, for messages. */
    char interface[IF_NAMESIZE]; /* Empty for any. */
    const char *path;            /* A file's; it points into the text. */
};

/* Failures are ERROR_USAGE. */
MUST_USE bool address_parse(const char *text, struct address *address, struct error *err);

/* For HOST:PORT or [IPV6]:PORT alone, in the first `length` bytes of `text`. */
MUST_USE bool address_parse_host(const char *text, size_t length, struct address *address,
                                 struct error *err);
