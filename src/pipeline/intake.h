/* Takes frames from an open source into the ring, one at a time: paces them, numbers them, and
 * counts those that are lost. A frame stays in the source's memory if the source can spare that,
 * and is otherwise copied to its slot.
 *
 * Threads: whichever has the turn to capture; see capture.h. */
#pragma once

#include "pipeline/capture.h"
#include "pipeline/file_clock.h"
#include "pipeline/pacer.h"

struct intake {
    struct waiter waiter;
    struct slot_provider slots;
    struct capture *capture;
    const struct source_type *type;
    struct source *source;
    bool is_live;
    struct ring *ring;
    struct pacer pacer;
    uint64_t seq, end_seq;
    uint8_t *slot;             /* Offered for the current frame; NULL if that is dropped. */
    int64_t read_start_ns;     /* Of the current frame, if it is paced. */
    bool had_outage;           /* Since the last frame that entered the ring. */
    bool is_behind;            /* The last frame was already waiting when it was asked for. */
    bool was_lone;             /* It was not, and the process thread had nothing else to do. */
    enum source_result result; /* Of the last try. */
    struct error error;
    struct file_clock file_clock;

    /* While the process thread has the turn, and otherwise 0: when it stops waiting for a frame. */
    int64_t borrowed_until_ns;
    bool was_interrupted;
};

void intake_init(struct intake *intake, struct capture *capture);

/* Waits for the next frame and takes it. Sets `result`, and returns whether that is SOURCE_OK.
 * With `borrowed_until_ns` it may return without a frame: then, or when that thread is woken. */
bool intake_take_frame(struct intake *intake);

/* Sleeps until woken, but for one heartbeat at most. Returns whether `fd` is ready. */
bool intake_sleep(struct intake *intake, int fd, int64_t deadline_ns);
