/* From bytes to checked messages in order, with a gap wherever frames are missing. It knows no
 * socket, and trusts nothing that it is given.
 *
 * Use: call decoder_next until it gives ROICAST_NOTHING, then add bytes, and so on. */
#pragma once

#include "client/lib/framing.h"
#include "client/lib/layout.h"

/* What decoder_room has room for: any datagram. */
#define DECODER_ROOM_BYTES (64 * KIB)

/* Far beyond any real run, and low enough for sums of them. */
#define MOST_SEQ (INT64_C(1) << 61)

struct span {
    uint64_t seq, count;
};

/* Follows `seq` through one run, to find missing frames. All zeros is the start of a run. */
struct seq_tracker {
    uint64_t every;      /* From hello; 0 if the daemon does not say. */
    uint64_t divisor;    /* The greatest common divisor of the frames' numbers. */
    uint64_t next;       /* The first `seq` that no frame or gap has covered. */
    bool expects_frames; /* Set it at the start if they are due from 0 on. A frame sets it. */
    unsigned late_count; /* In a row. */
};

/* A message other than a frame. */
struct text_message {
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
    struct text_message hello;
    struct layout *layout;
    uint64_t generation;
    uint32_t run;

    /* A frame is read into `incoming`, so that a damaged one leaves the latest as it is. */
    uint8_t *record, *incoming;
    bool has_frame;

    struct seq_tracker tracker;
    bool was_interrupted;       /* Since the last frame or gap. */
    bool has_reported_no_hello; /* Since the last hello. */
    struct recent event_hashes; /* Hashes of events and ends. */

    struct recent runs;              /* The runs that were accepted. */
    unsigned stale_count;            /* Stale hellos since the current run's last message. */
    bool has_reported_second_daemon; /* In this run. */

    enum roicast_kind kind;       /* The last result of decoder_next. */
    struct text_message *message; /* The text of that message, or NULL. */
    enum roicast_kind held;       /* The message to return after a detected gap. */
    struct text_message received, found_gap;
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
