/* Where a client reads from: one of the forms that roicast.h lists, taken apart. */
#pragma once

#include "net/address.h"

enum transport { TRANSPORT_TCP, TRANSPORT_UDP, TRANSPORT_FILE };

struct url {
    enum transport transport;
    struct address address;      /* For TCP and UDP. */
    char interface[IF_NAMESIZE]; /* For UDP. Empty for any. */
    const char *path;            /* For a file. It points into the parsed text. */
};

/* A failure is an ERROR_USAGE. */
MUST_USE bool url_parse(const char *text, struct url *url, struct error *err);
