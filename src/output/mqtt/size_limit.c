#include "output/mqtt/size_limit.h"

/* Frames and statuses differ a little from one to the next. Without a margin, each that is smaller
 * than all before it would cost two connections. */
static bool reaches(const struct packet *packet, size_t bytes)
{
    size_t margin = packet->type == MESSAGE_HELLO ? 0 : bytes / 32;
    return bytes > 0 && packet->size >= bytes - margin;
}

bool size_limit_blame(struct size_limit *limit, const struct packet *packet)
{
    bool is_refused = reaches(packet, limit->suspect_bytes[packet->type]);
    (is_refused ? limit->refused_bytes : limit->suspect_bytes)[packet->type] = packet->size;
    return is_refused;
}

void size_limit_accept(struct size_limit *limit, const struct packet *packet)
{
    if (packet->size >= limit->suspect_bytes[packet->type])
        limit->suspect_bytes[packet->type] = 0;
}

const struct packet *size_limit_choose(const struct size_limit *limit, const struct packet *packet)
{
    while (packet && reaches(packet, limit->refused_bytes[packet->type]))
        packet = packet->shorter;
    return packet;
}
