/* Puts messages together from datagrams, which may be lost, repeated or out of order.
 *
 * When full: the message that was begun longest ago is given up. Nothing is ever waited for, so a
 *            message is handed on as soon as it is whole. */
#pragma once

#include "client/lib/framing.h"
#include "client/lib/recent.h"

#define PIECES_MOST_BYTES (64 * MIB)

enum { PIECES_MOST_MESSAGES = 16 };

struct assembly {
    uint64_t name; /* The run and the message's number. */
    uint64_t age;  /* When it was begun; 0 for one that is free. */
    uint32_t piece_count, arrived_count;
    struct place *places; /* Of each piece in `bytes`. */
    struct buffer bytes;  /* In the order of arrival. */
};

/* All zeros is empty. */
struct pieces {
    struct assembly assemblies[PIECES_MOST_MESSAGES];
    uint64_t begun_count;
    size_t held_bytes;
    struct recent finished; /* Their names. */
    struct buffer whole;
};

void pieces_free(struct pieces *pieces);

/* The parcel lies in `datagram` or in `pieces`, until the next call. */
struct parcel pieces_add(struct pieces *pieces, const char *datagram, size_t size,
                         struct error *err);
