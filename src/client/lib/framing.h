/* Finds the messages in a byte stream or in UDP datagrams. A message's first bytes tell whether it
 * is JSON or binary. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* The daemon's limit on all its backlog, so no longer message is sent. */
#define FRAMING_MOST_BYTES (256 * MIB)

enum payload_kind {
    PAYLOAD_NONE, /* More bytes are needed. */
    PAYLOAD_JSON,
    PAYLOAD_RECORD,
    PAYLOAD_UNKNOWN, /* Of a later release. */
    PAYLOAD_DAMAGED, /* The error says how. */
};

/* One message's payload, among the bytes that it was found in. */
struct payload {
    enum payload_kind kind;
    const char *bytes;
    size_t size;
    uint32_t run; /* A record's. */
};

/* A stream. All zeros is its start. Bytes are added at the end of `bytes`, after framing_compact.
 *
 * In a recording, a run may begin in the middle of the last message of the run before. */
struct framing {
    bool is_recording;
    bool looks_ahead; /* What follows a message can be asked for without a wait. */

    struct buffer bytes;
    uint64_t dropped; /* The bytes of the stream that came before these. */
    size_t start;     /* What lies before has been taken. */
    size_t searched;  /* This much from `start` has no line feed. */
    bool is_lost;     /* Damage has been reported, and the next message is being looked for. */
    bool has_ended;   /* Set it when no more bytes will come. */
};

void framing_free(struct framing *framing); /* Leaves it all zeros. */

/* Drops what has been taken, and with it the payloads. */
void framing_compact(struct framing *framing);

struct payload framing_next(struct framing *framing, struct error *err);

/* The last 64 values that were added, to recognise repeated datagrams. All zeros is empty. */
struct recent {
    uint64_t values[64];
    uint64_t count;
};

static inline void recent_add(struct recent *recent, uint64_t value)
{
    recent->values[recent->count++ % COUNT_OF(recent->values)] = value;
}

static inline bool recent_has(const struct recent *recent, uint64_t value)
{
    for (size_t i = 0; i < MIN(recent->count, COUNT_OF(recent->values)); i++) {
        if (recent->values[i] == value)
            return true;
    }
    return false;
}

#define PIECES_MOST_BYTES (64 * MIB)

enum { PIECES_MOST_MESSAGES = 16 };

struct assembly {
    uint64_t name; /* The run and the message's number. */
    uint64_t age;  /* When it was begun; 0 for one that is free. */
    uint32_t piece_count, arrived_count;
    struct place *places; /* Of each piece in `bytes`. */
    struct buffer bytes;  /* In the order of arrival. */
};

/* Reassembles datagrams, which may be lost, repeated or out of order. A message is returned as soon
 * as it is complete. When full, the oldest unfinished message is dropped. All zeros is empty. */
struct pieces {
    struct assembly assemblies[PIECES_MOST_MESSAGES];
    uint64_t begun_count;
    size_t held_bytes;
    struct recent finished; /* Their names. */
    struct buffer whole;
};

void pieces_free(struct pieces *pieces);

/* The payload lies in `datagram` or in `pieces`, until the next call. */
struct payload pieces_add(struct pieces *pieces, const char *datagram, size_t size,
                          struct error *err);
