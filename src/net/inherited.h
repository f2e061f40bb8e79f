/* Socket activation: the listening sockets that systemd hands over.
 *
 * Threads: the event loop's, while the outputs are opened. */
#pragma once

#include "base/common.h"

struct inherited {
    int count;
    char **names; /* NULL where the socket has been claimed. */
};

struct inherited inherited_take(void);

/* Gives away a TCP socket that has this FileDescriptorName or this port. -1 when none is left. */
int inherited_claim(struct inherited *inherited, const char *name, uint16_t port);

/* Closes those that nobody has claimed. */
void inherited_release(struct inherited *inherited, bool warns);
