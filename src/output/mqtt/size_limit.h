/* What is known of a broker's limit on the size of a message. MQTT 3.1.1 has no way to ask, and a
 * broker just hangs up on a message that is too large. So a size counts as refused when two
 * connections have ended on it. It is kept for each type of message.
 *
 * Threads: the event loop's. */
#pragma once

#include "output/packet.h"

/* All zeros knows of no limit. */
struct size_limit {
    size_t suspect_bytes[MESSAGE_END + 1]; /* A connection has ended on this size. */
    size_t refused_bytes[MESSAGE_END + 1]; /* A second one has too. */
};

/* A connection has ended on this packet. True if its size is refused from now on. */
MUST_USE bool size_limit_blame(struct size_limit *limit, const struct packet *packet);

/* The broker has taken this packet. */
void size_limit_accept(struct size_limit *limit, const struct packet *packet);

/* The packet, or its shorter form, or NULL if the broker would take neither. */
const struct packet *size_limit_choose(const struct size_limit *limit, const struct packet *packet);
