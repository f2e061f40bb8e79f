/* Has the ring's reader copy the frames of clips out of the ring, and says which must stay there.
 *
 * Until a rule is raised nothing is copied: the frames for clip_before just stay in the ring. A
 * clip that would hold more than its share of the ring is given up, so no measurement waits for
 * one.
 *
 * Threads: the process thread's. Frames are named by the ring's item numbers, and `measured` is
 *          how many are. No call blocks or allocates. */
#pragma once

#include "alarm/clip_writer.h"
#include "alarm/rules.h"
#include "frame/ring_reader.h"

/* Fill the first three members, with zeros after them. */
struct recorder {
    struct ring *ring;
    struct clip_writer *writer;
    struct ring_reader *reader;
    uint32_t history, most_held;
    LIST_HEAD(, clip_buffer) busy; /* Those with pending clips. */
    struct {
        struct clip_buffer *buffer; /* Held while a frame is being copied to it, and else NULL. */
        uint64_t frame, position;
        bool is_whole;
    } copy;
};

void recorder_follow(struct recorder *recorder, const struct rules *rules);

/* The buffer's rule has just been raised by this frame. */
void recorder_start(struct recorder *recorder, struct clip_buffer *buffer, uint64_t frame);

/* No further frames are coming, so the clips end with those that there are. */
void recorder_cut(struct recorder *recorder, uint64_t measured);

/* Hands whole clips to the writer, and has the reader copy the next frame. */
void recorder_work(struct recorder *recorder, uint64_t measured);

/* The oldest frame that must stay in the ring. Unless `may_wait`, gives up clips that hold too
 * many. */
uint64_t recorder_oldest_needed(struct recorder *recorder, uint64_t measured, bool may_wait);

/* Once the reader is closed. */
void recorder_give_up(struct recorder *recorder);

/* Moves the measured frames that are still in the ring out of the source's memory. Only while the
 * reader is not busy. */
void recorder_detach(struct recorder *recorder, uint64_t measured);

static inline bool recorder_is_busy(const struct recorder *recorder)
{
    return !LIST_EMPTY(&recorder->busy) || recorder->copy.buffer;
}
