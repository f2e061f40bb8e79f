/* Finds the messages in bytes. Each is told by its beginning to be JSON or binary. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* The daemon's limit on all its backlog, so no longer message is sent. */
#define FRAMING_MOST_BYTES (256 * MIB)

enum parcel_kind {
    PARCEL_NONE, /* More bytes are needed. */
    PARCEL_JSON,
    PARCEL_RECORD,
    PARCEL_UNKNOWN, /* Of a later release. */
    PARCEL_DAMAGED, /* The error says how. */
};

/* One message's payload, among the bytes that it was found in. */
struct parcel {
    enum parcel_kind kind;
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

/* Drops what has been taken, and with it the parcels. */
void framing_compact(struct framing *framing);

struct parcel framing_next(struct framing *framing, struct error *err);

/* For bytes that must be exactly one message. */
struct parcel framing_unwrap(const char *bytes, size_t size, struct error *err);
