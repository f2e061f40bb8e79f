#include "alarm/recorder.h"

#include <string.h>

/* A frame that arrives meanwhile waits for this much to be copied. */
#define PIECE_BYTES (128 * KIB)

static const char slow_disk[] = "the disk is still busy with earlier clips";

static struct take *first_take(const struct reel *reel)
{
    return &reel->takes[reel->takes_ended % reel->capacity];
}

static uint64_t position_of(const struct reel *reel, uint64_t frame)
{
    return reel->next_position - (reel->next_frame - frame);
}

/* A take that overlaps the one before it has its first frames on the reel already. */
static void wind_to(struct reel *reel, const struct take *take)
{
    if (take->first >= reel->run_first && take->first <= reel->next_frame)
        return;
    reel->run_first = reel->next_frame = take->first;
    reel->next_row = 0;
}

/* The reel may be gone afterwards, if this returns false: it has no other take. */
static bool end_take(struct reel *reel)
{
    if (++reel->takes_ended < reel->takes_begun) {
        wind_to(reel, first_take(reel));
        return true;
    }
    LIST_REMOVE(reel, link);
    reel_release(reel);
    return false;
}

static bool has_room(struct recorder *recorder, const struct reel *reel)
{
    uint64_t oldest = clip_writer_oldest(recorder->writer, reel);
    return oldest == UINT64_MAX || reel->next_position - oldest < reel->capacity;
}

static bool lose_take(struct recorder *recorder, struct reel *reel)
{
    bool is_disk = !has_room(recorder, reel) || !clip_writer_has_room(recorder->writer);
    clip_writer_note_loss(recorder->writer, reel, first_take(reel)->seq,
                          is_disk ? slow_disk : "measuring left no time to copy its frames");
    return end_take(reel);
}

void recorder_follow(struct recorder *recorder, const struct rules *rules)
{
    recorder->history = rules->history;
    /* A clip of the rules before these may still be under way. */
    recorder->most_held = MAX(rules->most_held, recorder->most_held);
}

void recorder_start(struct recorder *recorder, struct reel *reel, uint64_t frame)
{
    const struct frame_stamp *stamp = ring_stamp(recorder->ring, frame);
    if (reel->takes_begun - reel->takes_ended == reel->capacity) {
        clip_writer_note_loss(recorder->writer, reel, stamp->seq, slow_disk);
        return;
    }
    uint64_t before = MIN(reel->order.before, frame - queue_popped(&recorder->ring->queue));
    struct take *take = &reel->takes[reel->takes_begun % reel->capacity];
    *take =
        (struct take){frame - before, frame + 1 + reel->order.after, stamp->seq, stamp->unix_ns};
    if (reel->takes_begun++ > reel->takes_ended)
        return;
    LIST_INSERT_HEAD(&recorder->busy, reel, link);
    wind_to(reel_hold(reel), take);
}

void recorder_cut(struct recorder *recorder, uint64_t measured)
{
    struct reel *reel;
    LIST_FOREACH (reel, &recorder->busy, link) {
        for (uint64_t i = reel->takes_ended; i < reel->takes_begun; i++) {
            struct take *take = &reel->takes[i % reel->capacity];
            take->end = MIN(take->end, measured);
        }
    }
}

static void copy_piece(struct ring *ring, struct reel *reel)
{
    const struct plane *plane = &ring->plane;
    size_t row_bytes = (size_t)plane->width * plane->sample_bytes;
    const uint8_t *from = ring_pixels(ring, reel->next_frame);
    uint8_t *to = reel_frame(reel, reel->next_position);
    size_t end = MIN(reel->next_row + PIECE_BYTES / row_bytes, plane->height);
    for (; reel->next_row < end; reel->next_row++)
        memcpy(to + reel->next_row * row_bytes, from + (size_t)reel->next_row * plane->stride,
               row_bytes);
    if (reel->next_row < plane->height)
        return;
    reel->seqs[reel->next_position++ % reel->capacity] = ring_stamp(ring, reel->next_frame++)->seq;
    reel->next_row = 0;
}

static bool is_whole(const struct reel *reel)
{
    return reel->next_frame >= first_take(reel)->end;
}

bool recorder_work(struct recorder *recorder, uint64_t measured)
{
    struct reel *reel, *furthest_behind = NULL;
    LIST_FOREACH (reel, &recorder->busy, link) {
        if (is_whole(reel) && clip_writer_has_room(recorder->writer)) {
            const struct take *take = first_take(reel);
            clip_writer_give(recorder->writer, (struct clip){reel, position_of(reel, take->first),
                                                             (uint32_t)(take->end - take->first),
                                                             take->seq, take->unix_ns});
            end_take(reel);
            return true;
        }
        if (!is_whole(reel) && reel->next_frame < measured && has_room(recorder, reel) &&
            (!furthest_behind || reel->next_frame < furthest_behind->next_frame))
            furthest_behind = reel;
    }
    if (furthest_behind)
        copy_piece(recorder->ring, furthest_behind);
    return furthest_behind != NULL;
}

void recorder_release(struct recorder *recorder, uint64_t measured, bool may_wait)
{
    /* The newest frame keeps its slot until its successor is measured, for comparing the two. */
    uint64_t needed = measured - MIN(MAX(recorder->history, 1), measured);
    for (struct reel *reel = LIST_FIRST(&recorder->busy), *next; reel; reel = next) {
        next = LIST_NEXT(reel, link);
        bool is_busy = true;
        while (is_busy && !may_wait && measured - reel->next_frame > recorder->most_held)
            is_busy = lose_take(recorder, reel);
        if (is_busy)
            needed = MIN(needed, reel->next_frame);
    }
    struct queue *queue = &recorder->ring->queue;
    if (needed > queue_popped(queue))
        queue_pop(queue, (uint32_t)(needed - queue_popped(queue)));
}

void recorder_give_up(struct recorder *recorder)
{
    for (struct reel *reel = LIST_FIRST(&recorder->busy), *next; reel; reel = next) {
        next = LIST_NEXT(reel, link);
        while (lose_take(recorder, reel))
            continue;
    }
}
