/* The `ttl` and `interface` of a UDP output. */
#pragma once

#include "output/settings.h"

/* For a destination that is no multicast group, it only warns if either key is given. */
MUST_USE bool multicast_configure(int fd, const struct addrinfo *destination,
                                  const struct output_settings *settings, struct error *err);
