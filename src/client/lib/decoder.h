/* From bytes to checked messages in order, with a gap wherever frames are missing. It knows no
 * socket, and trusts nothing that it is given.
 *
 * Use: call decoder_next until it gives ROICAST_NOTHING, then add bytes, and so on. */
#pragma once

#include "client/lib/framing.h"
#include "client/lib/layout.h"
#include "client/lib/pieces.h"
#include "client/lib/sequence.h"

/* What decoder_room has room for: any datagram. */
#define DECODER_ROOM_BYTES (64 * KIB)

/* A message other than a frame. */
struct note {
    struct buffer json;
    struct buffer strings; /* As long as `json`, so that each string can be decoded in its place. */
};

/* All zeros is the start of a stream. Before the first bytes, set `has_datagrams`, or what
 * `framing` must know of a recording. */
struct decoder {
    bool has_datagrams;
    struct framing framing; /* Holds the stream, or one datagram. */
    struct pieces pieces;

    /* The hello in force. `layout` is NULL before the first, and `generation` counts them. */
    struct note hello;
    struct layout *layout;
    uint64_t generation;
    uint32_t run;

    /* A frame is read into `incoming`, so that a damaged one leaves the latest as it is. */
    uint8_t *record, *incoming;
    bool has_frame;

    struct sequence sequence;
    bool was_interrupted;     /* Since the last frame or gap. */
    bool has_reported_strays; /* Since the last hello. */
    struct recent news;       /* Hashes of events and ends. */

    struct recent runs;      /* Those that have been in force. */
    unsigned rival_count;    /* Hellos passed over since the one in force was last heard of. */
    bool has_reported_rival; /* In this run. */

    enum roicast_kind kind; /* What decoder_next gave last, */
    struct note *note;      /* and its text, or NULL. */
    enum roicast_kind held; /* What waits behind a gap that was found. */
    struct note received, found_gap;
};

void decoder_free(struct decoder *decoder);

/* Where to put the next bytes or datagram, or NULL without memory. Then say how many they were. */
MUST_USE char *decoder_room(struct decoder *decoder);
void decoder_add(struct decoder *decoder, size_t size);

/* The stream has ended, and what is left of it is read as it stands. */
void decoder_end(struct decoder *decoder);

/* The connection is lost. The next bytes begin a stream, perhaps of the same run. */
void decoder_interrupt(struct decoder *decoder);

/* A message's kind, ROICAST_NOTHING, or ROICAST_DAMAGED with `err` filled. */
enum roicast_kind decoder_next(struct decoder *decoder, struct error *err);
