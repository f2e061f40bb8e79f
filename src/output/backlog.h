/* What one reader has still to be given: a client, a UDP destination or a file.
 *
 * Threads:   the event loop's.
 * When full: frames and gaps are folded into one gap, which joins the queue as soon as there is
 *            room, and a `status` is skipped. So the reader still hears of every sequence number,
 *            in order, and no message is ever cut. */
#pragma once

#include <sys/uio.h>

#include "output/packet.h"

/* What all the backlogs of a daemon add to. */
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
    bool omits_gaps;      /* This reader has asked not to hear of them. */

    struct packet **packets; /* A circle. */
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

/* False if the reader can no longer be told the truth: a `hello` or an `event` does not fit, or
 * memory has run out. */
MUST_USE bool backlog_offer(struct backlog *backlog, struct packet *packet);

/* What backlog_offer does with one that does not fit. */
void backlog_drop(struct backlog *backlog, const struct packet *packet);

/* Queues it whatever the limit: last, or first if none is partly sent. False without memory. */
MUST_USE bool backlog_force(struct backlog *backlog, struct packet *packet);
MUST_USE bool backlog_force_first(struct backlog *backlog, struct packet *packet);

struct packet *backlog_at(const struct backlog *backlog, size_t index);

/* Describes the unsent bytes of up to `max_parts` packets, and returns their number. The bytes
 * stay in place until they are consumed. */
size_t backlog_peek(const struct backlog *backlog, struct iovec *parts, size_t max_parts);
void backlog_consume(struct backlog *backlog, size_t bytes);
