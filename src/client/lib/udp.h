/* The socket on which a UDP output is received. */
#pragma once

#include "client/lib/address.h"

/* Listens at the address, or joins it if it is a group. Returns a non-blocking socket, or -1. */
MUST_USE int udp_listen(const struct address *address, struct error *err);
