#include "alarm/recorder.h"

#include <string.h>

/* A frame that arrives meanwhile waits for this much to be copied. */
#define PIECE_BYTES (128 * KIB)

static const char slow_disk[] = "the disk is still busy with earlier clips";

static struct pending_clip *oldest_pending(const struct clip_buffer *buffer)
{
    return &buffer->pending[buffer->pending_ended % buffer->capacity];
}

static uint64_t position_of(const struct clip_buffer *buffer, uint64_t frame)
{
    return buffer->next_position - (buffer->next_frame - frame);
}

/* If the clip overlaps the previous one, its first frames are already in the buffer. */
static void seek_to(struct clip_buffer *buffer, const struct pending_clip *clip)
{
    if (clip->first >= buffer->run_first && clip->first <= buffer->next_frame)
        return;
    buffer->run_first = buffer->next_frame = clip->first;
    buffer->next_row = 0;
}

/* Returns false if that was the last pending clip. The buffer may then have been freed. */
static bool end_pending(struct clip_buffer *buffer)
{
    if (++buffer->pending_ended < buffer->pending_begun) {
        seek_to(buffer, oldest_pending(buffer));
        return true;
    }
    LIST_REMOVE(buffer, link);
    clip_buffer_release(buffer);
    return false;
}

static bool has_room(struct recorder *recorder, const struct clip_buffer *buffer)
{
    uint64_t oldest = clip_writer_oldest(recorder->writer, buffer);
    return oldest == UINT64_MAX || buffer->next_position - oldest < buffer->capacity;
}

static bool lose_pending(struct recorder *recorder, struct clip_buffer *buffer)
{
    bool is_disk = !has_room(recorder, buffer) || !clip_writer_has_room(recorder->writer);
    clip_writer_note_loss(recorder->writer, buffer, oldest_pending(buffer)->seq,
                          is_disk ? slow_disk : "measuring left no time to copy its frames");
    return end_pending(buffer);
}

void recorder_follow(struct recorder *recorder, const struct rules *rules)
{
    recorder->history = rules->history;
    /* A clip of the rules before these may still be under way. */
    recorder->most_held = MAX(rules->most_held, recorder->most_held);
}

void recorder_start(struct recorder *recorder, struct clip_buffer *buffer, uint64_t frame)
{
    const struct frame_stamp *stamp = ring_stamp(recorder->ring, frame);
    if (buffer->pending_begun - buffer->pending_ended == buffer->capacity) {
        clip_writer_note_loss(recorder->writer, buffer, stamp->seq, slow_disk);
        return;
    }
    uint64_t before = MIN(buffer->spec.before, frame - queue_popped(&recorder->ring->queue));
    struct pending_clip *clip = &buffer->pending[buffer->pending_begun % buffer->capacity];
    *clip = (struct pending_clip){frame - before, frame + 1 + buffer->spec.after, stamp->seq,
                                  stamp->unix_ns};
    if (buffer->pending_begun++ > buffer->pending_ended)
        return;
    LIST_INSERT_HEAD(&recorder->busy, buffer, link);
    seek_to(clip_buffer_hold(buffer), clip);
}

void recorder_cut(struct recorder *recorder, uint64_t measured)
{
    struct clip_buffer *buffer;
    LIST_FOREACH (buffer, &recorder->busy, link) {
        for (uint64_t i = buffer->pending_ended; i < buffer->pending_begun; i++) {
            struct pending_clip *clip = &buffer->pending[i % buffer->capacity];
            clip->end = MIN(clip->end, measured);
        }
    }
}

static void copy_piece(struct ring *ring, struct clip_buffer *buffer)
{
    const struct plane *plane = &ring->plane;
    size_t row_bytes = (size_t)plane->width * plane->sample_bytes;
    const uint8_t *from = ring_pixels(ring, buffer->next_frame);
    uint8_t *to = clip_buffer_frame(buffer, buffer->next_position);
    size_t end = MIN(buffer->next_row + PIECE_BYTES / row_bytes, plane->height);
    for (; buffer->next_row < end; buffer->next_row++)
        memcpy(to + buffer->next_row * row_bytes, from + (size_t)buffer->next_row * plane->stride,
               row_bytes);
    if (buffer->next_row < plane->height)
        return;
    buffer->seqs[buffer->next_position++ % buffer->capacity] =
        ring_stamp(ring, buffer->next_frame++)->seq;
    buffer->next_row = 0;
}

static bool is_whole(const struct clip_buffer *buffer)
{
    return buffer->next_frame >= oldest_pending(buffer)->end;
}

bool recorder_work(struct recorder *recorder, uint64_t measured)
{
    struct clip_buffer *buffer, *furthest_behind = NULL;
    LIST_FOREACH (buffer, &recorder->busy, link) {
        if (is_whole(buffer) && clip_writer_has_room(recorder->writer)) {
            const struct pending_clip *clip = oldest_pending(buffer);
            clip_writer_give(recorder->writer,
                             (struct clip){buffer, position_of(buffer, clip->first),
                                           (uint32_t)(clip->end - clip->first), clip->seq,
                                           clip->unix_ns});
            end_pending(buffer);
            return true;
        }
        if (!is_whole(buffer) && buffer->next_frame < measured && has_room(recorder, buffer) &&
            (!furthest_behind || buffer->next_frame < furthest_behind->next_frame))
            furthest_behind = buffer;
    }
    if (furthest_behind)
        copy_piece(recorder->ring, furthest_behind);
    return furthest_behind != NULL;
}

void recorder_release(struct recorder *recorder, uint64_t measured, bool may_wait)
{
    /* The newest frame keeps its slot until its successor is measured, for comparing the two. */
    uint64_t needed = measured - MIN(MAX(recorder->history, 1), measured);
    for (struct clip_buffer *buffer = LIST_FIRST(&recorder->busy), *next; buffer; buffer = next) {
        next = LIST_NEXT(buffer, link);
        bool is_busy = true;
        while (is_busy && !may_wait && measured - buffer->next_frame > recorder->most_held)
            is_busy = lose_pending(recorder, buffer);
        if (is_busy)
            needed = MIN(needed, buffer->next_frame);
    }
    struct queue *queue = &recorder->ring->queue;
    if (needed > queue_popped(queue))
        queue_pop(queue, (uint32_t)(needed - queue_popped(queue)));
}

void recorder_give_up(struct recorder *recorder)
{
    for (struct clip_buffer *buffer = LIST_FIRST(&recorder->busy), *next; buffer; buffer = next) {
        next = LIST_NEXT(buffer, link);
        while (lose_pending(recorder, buffer))
            continue;
    }
}
