#include "output/backlog.h"

#include <stdlib.h>

/* Beyond the limit, so that a reader who is losing frames still hears of its alarms. */
#define EVENT_RESERVE_BYTES (64 * KIB)

struct packet *backlog_at(const struct backlog *backlog, size_t index)
{
    return backlog->packets[(backlog->first + index) & (backlog->capacity - 1)];
}

static void remove_first(struct backlog *backlog)
{
    struct packet *packet = backlog_at(backlog, 0);
    backlog->bytes -= packet->size;
    backlog->totals->bytes -= packet->size;
    backlog->first++;
    backlog->count--;
    packet_release(packet);
}

void backlog_free(struct backlog *backlog)
{
    while (backlog->count > 0)
        remove_first(backlog);
    free(backlog->packets);
    backlog->packets = NULL;
    backlog->capacity = 0;
}

bool backlog_has_room(const struct backlog *backlog, size_t bytes)
{
    return backlog->count < 2 || backlog->bytes + bytes <= backlog->limit_bytes;
}

bool backlog_fits(const struct backlog *backlog, const struct packet *packet)
{
    if (packet->type == MESSAGE_EVENT &&
        backlog->bytes + packet->size <= backlog->limit_bytes + EVENT_RESERVE_BYTES)
        return true;
    return packet->type == MESSAGE_END || backlog_has_room(backlog, packet->size);
}

static bool grow(struct backlog *backlog)
{
    size_t capacity = MAX(backlog->capacity * 2, 16);
    struct packet **packets = calloc(capacity, sizeof(struct packet *));
    if (!packets)
        return false;
    for (size_t i = 0; i < backlog->count; i++)
        packets[i] = backlog_at(backlog, i);
    free(backlog->packets);
    backlog->packets = packets;
    backlog->capacity = capacity;
    backlog->first = 0;
    return true;
}

static bool insert(struct backlog *backlog, struct packet *packet, bool is_first)
{
    if (backlog->count == backlog->capacity && !grow(backlog))
        return false;
    size_t position = is_first ? --backlog->first : backlog->first + backlog->count;
    backlog->packets[position & (backlog->capacity - 1)] = packet_hold(packet);
    backlog->count++;
    backlog->bytes += packet->size;
    backlog->totals->bytes += packet->size;
    return true;
}

static bool queue_pending_gap(struct backlog *backlog)
{
    if (backlog->pending.count == 0)
        return true;
    struct encoder *encoder = backlog->encoder;
    size_t cell_count = encoder->cell_count;
    encoder->cell_count = backlog->cell_count;
    struct packet *packet =
        packet_encode(encoder, &(struct message){MESSAGE_GAP, .gap = backlog->pending});
    encoder->cell_count = cell_count;
    bool is_queued = packet && insert(backlog, packet, false);
    packet_release(packet);
    if (is_queued)
        backlog->pending.count = 0;
    return is_queued;
}

bool backlog_force(struct backlog *backlog, struct packet *packet)
{
    return queue_pending_gap(backlog) && insert(backlog, packet, false);
}

bool backlog_force_first(struct backlog *backlog, struct packet *packet)
{
    return insert(backlog, packet, true);
}

void backlog_drop(struct backlog *backlog, const struct packet *packet)
{
    struct gap span = packet->span;
    if (packet->type == MESSAGE_FRAME) {
        span.cause = backlog->cause;
        backlog->totals->dropped[span.cause]++;
    }

    struct gap *pending = &backlog->pending;
    if (backlog->omits_gaps || span.count == 0)
        return;
    if (pending->count == 0) {
        *pending = span;
        backlog->cell_count = packet->cell_count;
        return;
    }
    pending->count = span.seq + span.count - pending->seq; /* With `every`, they do not touch. */
    if (pending->cause != span.cause)
        pending->cause = backlog->cause;
}

bool backlog_offer(struct backlog *backlog, struct packet *packet)
{
    if (backlog_fits(backlog, packet))
        return backlog_force(backlog, packet);
    backlog_drop(backlog, packet);
    return packet->type != MESSAGE_HELLO && packet->type != MESSAGE_EVENT;
}

size_t backlog_peek(const struct backlog *backlog, struct iovec *parts, size_t max_parts)
{
    size_t count = MIN(backlog->count, max_parts);
    for (size_t i = 0; i < count; i++) {
        struct packet *packet = backlog_at(backlog, i);
        size_t skipped = i == 0 ? backlog->sent_bytes : 0;
        parts[i] = (struct iovec){packet->bytes + skipped, packet->size - skipped};
    }
    return count;
}

void backlog_consume(struct backlog *backlog, size_t bytes)
{
    backlog->sent_bytes += bytes;
    while (backlog->count > 0 && backlog->sent_bytes >= backlog_at(backlog, 0)->size) {
        backlog->sent_bytes -= backlog_at(backlog, 0)->size;
        remove_first(backlog);
    }
    /* Otherwise the gap would wait for the next message. Without memory, it still does. */
    if (backlog->count == 0)
        queue_pending_gap(backlog);
}
