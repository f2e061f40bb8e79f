/* The queue of unsent messages for one reader: a client, a UDP destination, a file or a broker.
 *
 * Threads:   the event loop's.
 * When full: frames and gaps are folded into one gap, which joins the queue as soon as there is
 *            room, and a `status` is skipped. So the reader still hears of every sequence number,
 *            in order, and no message is ever cut. Events and hellos each have room of their own,
 *            so no kind of message can take that of another. */
#pragma once

#include <sys/uio.h>

#include "output/packet.h"

/* Sums over all the backlogs of a daemon. */
struct backlog_totals {
    size_t bytes;                  /* Once for each reader, and without the hellos. */
    uint64_t dropped[CAUSE_COUNT]; /* Frames, once for each reader that lost them. */

    /* The memory of all packets, and how much they may have. The hub keeps the last two. */
    size_t memory_bytes, memory_limit_bytes;
    size_t fair_bytes; /* Past that limit, no backlog has more room for frames than this. */
};

static inline bool backlogs_lack_memory(const struct backlog_totals *totals)
{
    return totals->memory_bytes > totals->memory_limit_bytes;
}

/* Gaps, `status` and `end` share the room of the frames. */
enum backlog_room { ROOM_FRAMES, ROOM_EVENTS, ROOM_HELLOS, ROOM_COUNT };

/* Fill the first five members, with zeros after them. */
struct backlog {
    struct encoder *encoder;
    struct backlog_totals *totals;
    size_t limit_bytes;
    enum gap_cause cause; /* Of the frames dropped from now on. */
    bool omits_gaps;      /* The output's `messages` leaves out gaps. */

    struct packet **packets; /* A ring buffer. */
    size_t capacity, first, count;
    struct backlog_usage {
        size_t count, bytes;
    } used[ROOM_COUNT];
    size_t bytes;       /* Of the whole packets. */
    size_t hello_bytes; /* Of the last hello that was queued. */
    size_t sent_bytes;  /* Of the first packet. */
    struct gap pending; /* A count of 0 when there is none. */
    size_t cell_count;  /* For its row in CSV. The encoder may be at a later layout. */
};

void backlog_free(struct backlog *backlog);

/* Each room holds `limit_bytes`, or two messages of any size. Events have 64 KiB more. Frames have
 * the size of the hello more, since they pile up while that is read. An `end` always fits. */
bool backlog_fits(const struct backlog *backlog, const struct packet *packet);

/* Whether forced packets have taken any room past its limit. */
bool backlog_is_overfull(const struct backlog *backlog);

/* Queues the packet, or drops it if it does not fit. False if that loses a `hello` or an `event`,
 * which no gap can report, or if memory has run out. */
MUST_USE bool backlog_offer(struct backlog *backlog, struct packet *packet);

/* Counts the packet as lost, and adds a frame or a gap to the pending gap. */
void backlog_drop(struct backlog *backlog, const struct packet *packet);

/* Queues it whatever the limit: last, or first if none is partly sent. False without memory. */
MUST_USE bool backlog_force(struct backlog *backlog, struct packet *packet);
MUST_USE bool backlog_force_first(struct backlog *backlog, struct packet *packet);

/* Removes the first packet, of which nothing may have been sent. A frame counts as lost to an
 * error, and a gap takes its place. False without memory. */
MUST_USE bool backlog_lose_first(struct backlog *backlog);

struct packet *backlog_at(const struct backlog *backlog, size_t index);

/* Describes the unsent bytes of up to `max_parts` packets, and returns their number. The bytes
 * stay in place until they are consumed. */
size_t backlog_peek(const struct backlog *backlog, struct iovec *parts, size_t max_parts);
void backlog_consume(struct backlog *backlog, size_t bytes);
