/* The driver's queue of buffers. They are its own, mapped (mmap), or the ring's slots (userptr).
 *
 * All functions that return int give 0 or an errno.
 *
 * Threads: the one that captures, except that a frame may be released on any. */
#pragma once

#include <stdatomic.h>

#include "frame/ring.h"
#include "source/v4l2/format.h"

/* Drivers grant no more, which is 64 ms at 500 Hz. */
enum { STREAM_MOST_BUFFERS = 32 };

/* For io = userptr: chooses the memory to queue next, so that each frame arrives in the ring slot
 * from which it will be measured.
 *
 * The driver fills buffers in the order queued. So a buffer with N buffers ahead of it gets the
 * slot N past the ring's head, or a spare buffer if that slot is not free. When a frame is dropped,
 * the frames behind it arrive one slot too far on and are copied back. One spare buffer is then
 * queued to realign with the ring. So the driver never has the head slot while a frame is copied
 * into it. */
struct userptr_pool {
    uint8_t *spares; /* One spare buffer for each of the driver's buffers. */
    size_t spare_bytes;
    uint32_t limit;
    uint64_t queued, returned; /* Counts. Number N is the driver's buffer N % limit. */
    uint8_t *memory[STREAM_MOST_BUFFERS];
};

/* Close it whatever the result; a pool of all zeros counts as closed. */
MUST_USE bool userptr_pool_open(struct userptr_pool *pool, const struct ring *ring,
                                uint32_t buffer_count, struct error *err);
void userptr_pool_close(struct userptr_pool *pool);

/* Returns the memory to queue next and its buffer's index, or NULL if `limit` are queued. */
uint8_t *userptr_pool_next(struct userptr_pool *pool, const struct ring *ring, uint32_t *index);

/* Returns the memory that was queued first, or NULL if that is not buffer `index`. */
uint8_t *userptr_pool_return(struct userptr_pool *pool, uint32_t index);

struct stream_memory {
    uint8_t *bytes;
    size_t size;
};

/* Set the first two members, and zero the rest. */
struct stream {
    const struct node *node;
    const struct layout *layout;

    uint32_t memory; /* V4L2_MEMORY_MMAP or V4L2_MEMORY_USERPTR; 0 without buffers. */
    uint32_t buffer_count;
    bool has_monotonic_stamps, is_on;
    struct stream_memory mappings[STREAM_MOST_BUFFERS][FRAME_MAX_PLANES];
    bool is_guarded;       /* They lie in memory from memory_reserve_guarded. */
    _Atomic uint32_t idle; /* A bit for each mapped buffer that is neither queued nor in use. */
    const struct ring *ring;
    struct userptr_pool pool;
};

/* A buffer as the driver filled it. */
struct stream_buffer {
    struct stream_memory planes[FRAME_MAX_PLANES]; /* The part of each that holds the frame. */
    uint32_t sequence;
    int64_t stamp_ns; /* 0 for none. */
    bool has_error;
};

int stream_request_buffers(struct stream *stream, uint32_t memory);

/* `ring` is needed for V4L2_MEMORY_USERPTR. */
int stream_start(struct stream *stream, const struct ring *ring);

/* Queues every buffer that is neither queued nor in use. */
int stream_refill(struct stream *stream);

/* Takes the next filled buffer, and gives `frame` its planes and its release call. A mapped buffer
 * is in use until `frame` is released. Userptr memory lasts only until the next stream_refill.
 *
 * EILSEQ means that the driver fills userptr memory out of order, or at an offset. */
int stream_dequeue(struct stream *stream, struct stream_buffer *filled, struct frame_ref *frame);

/* Stops the stream and frees its buffers, in any state. New ones may be requested afterwards. */
void stream_close(struct stream *stream);
