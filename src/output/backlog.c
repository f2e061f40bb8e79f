#include "output/backlog.h"

#include <stdlib.h>

/* So that even the smallest queue_kb holds some hundred events. */
#define EVENT_RESERVE_BYTES (64 * KIB)

struct packet *backlog_at(const struct backlog *backlog, size_t index)
{
    return backlog->packets[(backlog->first + index) & (backlog->capacity - 1)];
}

static enum backlog_room room_of(const struct packet *packet)
{
    return packet->type == MESSAGE_EVENT   ? ROOM_EVENTS
           : packet->type == MESSAGE_HELLO ? ROOM_HELLOS
                                           : ROOM_FRAMES;
}

/* Every reader gets a new hello at the same moment, so it says nothing of who is behind. */
static size_t bytes_in_totals(const struct packet *packet)
{
    return packet->type == MESSAGE_HELLO ? 0 : packet->size;
}

static void remove_first(struct backlog *backlog)
{
    struct packet *packet = backlog_at(backlog, 0);
    backlog->used[room_of(packet)].count--;
    backlog->used[room_of(packet)].bytes -= packet->size;
    backlog->bytes -= packet->size;
    backlog->totals->bytes -= bytes_in_totals(packet);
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

static bool has_room(const struct backlog *backlog, enum backlog_room room, size_t bytes)
{
    size_t limit = backlog->limit_bytes;
    if (room == ROOM_EVENTS)
        limit += EVENT_RESERVE_BYTES;
    if (room == ROOM_FRAMES)
        limit += backlog->hello_bytes;
    if (room == ROOM_FRAMES && backlogs_lack_memory(backlog->totals))
        limit = MIN(limit, backlog->totals->fair_bytes);
    return backlog->used[room].count < 2 || backlog->used[room].bytes + bytes <= limit;
}

bool backlog_fits(const struct backlog *backlog, const struct packet *packet)
{
    return packet->type == MESSAGE_END || has_room(backlog, room_of(packet), packet->size);
}

bool backlog_is_overfull(const struct backlog *backlog)
{
    return !has_room(backlog, ROOM_FRAMES, 0) || !has_room(backlog, ROOM_EVENTS, 0) ||
           !has_room(backlog, ROOM_HELLOS, 0);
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
    backlog->used[room_of(packet)].count++;
    backlog->used[room_of(packet)].bytes += packet->size;
    backlog->bytes += packet->size;
    backlog->totals->bytes += bytes_in_totals(packet);
    if (packet->type == MESSAGE_HELLO)
        backlog->hello_bytes = packet->size;
    return true;
}

static bool insert_gap(struct backlog *backlog, struct gap gap, size_t cell_count, bool is_first)
{
    struct encoder *encoder = backlog->encoder;
    size_t current_count = encoder->cell_count;
    encoder->cell_count = cell_count;
    struct packet *packet = packet_encode(encoder, &(struct message){MESSAGE_GAP, .gap = gap});
    encoder->cell_count = current_count;
    bool is_queued = packet && insert(backlog, packet, is_first);
    packet_release(packet);
    return is_queued;
}

static bool queue_pending_gap(struct backlog *backlog)
{
    if (backlog->pending.count > 0 &&
        !insert_gap(backlog, backlog->pending, backlog->cell_count, false))
        return false;
    backlog->pending.count = 0;
    return true;
}

bool backlog_force(struct backlog *backlog, struct packet *packet)
{
    return queue_pending_gap(backlog) && insert(backlog, packet, false);
}

bool backlog_force_first(struct backlog *backlog, struct packet *packet)
{
    return insert(backlog, packet, true);
}

bool backlog_lose_first(struct backlog *backlog)
{
    const struct packet *packet = backlog_at(backlog, 0);
    struct gap gap = {packet->span.seq, 1, CAUSE_OUTPUT_ERROR};
    size_t cell_count = packet->cell_count;
    bool is_frame = packet->type == MESSAGE_FRAME;
    backlog->totals->dropped[gap.cause] += is_frame;
    remove_first(backlog);
    if (is_frame && !backlog->omits_gaps)
        return insert_gap(backlog, gap, cell_count, true);
    return backlog->count > 0 || queue_pending_gap(backlog);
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
