/* The driver's queue of buffers: its own, mapped, or the ring's slots, lent.
 *
 * All functions that return int give 0 or an errno. */
#pragma once

#include "source/v4l2/layout.h"
#include "source/v4l2/lender.h"

/* Drivers grant no more, which is 64 ms at 500 Hz. */
enum { STREAM_MOST_BUFFERS = LENDER_MOST_LOANS };

/* Fill the first two members, with zeros after them. */
struct stream {
    const struct node *node;
    const struct layout *layout;

    uint32_t memory; /* V4L2_MEMORY_MMAP or V4L2_MEMORY_USERPTR; 0 without buffers. */
    uint32_t buffer_count;
    bool has_monotonic_stamps, is_on;
    struct {
        uint8_t *bytes;
        size_t length;
    } mappings[STREAM_MOST_BUFFERS];
    uint32_t idle; /* A bit for each mapped buffer that the driver does not have. */
    const struct ring *ring;
    struct lender lender;
};

/* A frame as the driver gave it. Its bytes last until the next `stream_refill`. */
struct stream_frame {
    const uint8_t *bytes;
    size_t size;
    uint32_t sequence;
    int64_t stamp_ns; /* 0 for none. */
    bool has_error;
};

int stream_request_buffers(struct stream *stream, uint32_t memory);

/* `ring` is needed for V4L2_MEMORY_USERPTR. */
int stream_start(struct stream *stream, const struct ring *ring);

/* Gives the driver every buffer that it does not have. */
int stream_refill(struct stream *stream);

/* EILSEQ means that the driver does not fill lent memory in order, and from its start. */
int stream_dequeue(struct stream *stream, struct stream_frame *frame);

/* Stops it and frees the buffers, whatever its state. New ones may be requested afterwards. */
void stream_release(struct stream *stream);
