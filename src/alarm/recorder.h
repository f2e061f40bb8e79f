/* Copies the frames of clips out of the ring, and frees the ring's slots.
 *
 * Until a rule is raised nothing is copied: the frames for clip_before just stay in the ring. Then
 * they are copied in small pieces while the process thread has time to spare. A clip that
 * would hold more than its share of the ring is given up, so no measurement waits for one.
 *
 * Threads: the process thread's. Frames are named by the ring's item numbers, and `measured` is
 *          how many are. No call blocks or allocates. */
#pragma once

#include "alarm/clip_writer.h"
#include "alarm/rules.h"
#include "frame/ring.h"

/* Fill the first two members, with zeros after them. */
struct recorder {
    struct ring *ring;
    struct clip_writer *writer;
    uint32_t history, most_held;
    LIST_HEAD(, clip_buffer) busy; /* Those with pending clips. */
};

void recorder_follow(struct recorder *recorder, const struct rules *rules);

/* The buffer's rule has just been raised by this frame. */
void recorder_start(struct recorder *recorder, struct clip_buffer *buffer, uint64_t frame);

/* No further frames are coming, so the clips end with those that there are. */
void recorder_cut(struct recorder *recorder, uint64_t measured);

/* Does a little work. False if it can do none now. */
bool recorder_work(struct recorder *recorder, uint64_t measured);

/* Frees the slots that nothing needs. Unless `may_wait`, gives up clips that hold too many. */
void recorder_release(struct recorder *recorder, uint64_t measured, bool may_wait);

void recorder_give_up(struct recorder *recorder);

static inline bool recorder_is_busy(const struct recorder *recorder)
{
    return !LIST_EMPTY(&recorder->busy);
}
