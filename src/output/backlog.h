/* The queue of unsent messages for one reader: a client, a UDP destination, a file or a broker.
 *
 * Threads:   the event loop's.
 * When full: frames and gaps are folded into one gap, which joins the queue as soon as there is
 *            room, and a `status` is skipped. So the reader still hears of every sequence number,
 *            in order, and no message is ever cut. */
#pragma once

#include <sys/uio.h>

#include "output/packet.h"

/* Sums over all the backlogs of a daemon. */
struct backlog_totals {
    size_t bytes;
    uint64_t dropped[CAUSE_COUNT]; /* Frames, once for each reader that lost them. */
};

/* Fill the first five members, with zeros after them. */
struct backlog {
    struct encoder *encoder;
    struct backlog_totals *totals;
    size_t limit_bytes;
    enum gap_cause cause; /* Of the frames dropped from now on. */
    bool omits_gaps;      /* The output's `messages` leaves out gaps. */

    struct packet **packets; /* A ring buffer. */
    size_t capacity, first, count;
    size_t bytes;       /* Of the whole packets. */
    size_t sent_bytes;  /* Of the first packet. */
    struct gap pending; /* A count of 0 when there is none. */
    size_t cell_count;  /* For its row in CSV. The encoder may be at a later layout. */
};

void backlog_free(struct backlog *backlog);

/* Two messages always fit, however large. */
bool backlog_has_room(const struct backlog *backlog, size_t bytes);

/* Events have a reserve beyond that, and an `end` always fits. */
bool backlog_fits(const struct backlog *backlog, const struct packet *packet);

/* Queues the packet, or drops it if it does not fit. False if that loses a `hello` or an `event`,
 * which no gap can report, or if memory has run out. */
MUST_USE bool backlog_offer(struct backlog *backlog, struct packet *packet);

/* Counts the packet as lost, and adds a frame or a gap to the pending gap. */
void backlog_drop(struct backlog *backlog, const struct packet *packet);

/* Queues it whatever the limit: last, or first if none is partly sent. False without memory. */
MUST_USE bool backlog_force(struct backlog *backlog, struct packet *packet);
MUST_USE bool backlog_force_first(struct backlog *backlog, struct packet *packet);

struct packet *backlog_at(const struct backlog *backlog, size_t index);

/* Describes the unsent bytes of up to `max_parts` packets, and returns their number. The bytes
 * stay in place until they are consumed. */
size_t backlog_peek(const struct backlog *backlog, struct iovec *parts, size_t max_parts);
void backlog_consume(struct backlog *backlog, size_t bytes);
