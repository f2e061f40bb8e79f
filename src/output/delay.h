/* An output's `delay_ms`: holds each frame until that long after its capture. The messages between
 * the frames keep their places.
 *
 * Threads:   the event loop's.
 * When full: the oldest frames leave early, and are counted. */
#pragma once

#include "base/error.h"
#include "output/packet.h"

#define DELAY_MAX_BYTES (64 * MIB)

struct output;

/* All zeros is the line of an output without a delay, which stays empty. */
struct delay_line {
    struct event *timer;
    struct packet *first, *last;
    size_t bytes;
    uint64_t late, early; /* Frames that left after their time, and before it. */
    bool has_warned;
};

MUST_USE bool delay_open(struct output *output, struct error *err);
void delay_close(struct output *output);

/* A frame's `due_ns` must be set. Nothing need leave before delay_release. */
void delay_add(struct output *output, struct packet *packet);

/* Gives the output what is due, flushes it, and sets the timer for the rest. */
void delay_release(struct output *output);

/* Gives the output everything, for when it has nobody to send it to. */
void delay_empty(struct output *output);
