#include "alarm/recorder.h"

static const char slow_disk[] = "the disk is still busy with earlier clips";
static const char no_time[] = "measuring left no time to copy its frames";
static const char lost_frames[] = "the source's file was cut short";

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

/* Without a `reason`, it is that the clip fell behind. */
static bool lose_pending(struct recorder *recorder, struct clip_buffer *buffer, const char *reason)
{
    if (!reason)
        reason = has_room(recorder, buffer) && clip_writer_has_room(recorder->writer) ? no_time
                                                                                      : slow_disk;
    clip_writer_note_loss(recorder->writer, buffer, oldest_pending(buffer)->seq, reason);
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

static void copy_frame(const struct ring *ring, uint64_t frame, void *argument)
{
    struct recorder *recorder = argument;
    struct plane tight = ring->plane;
    struct error unused;
    tight.stride = tight.width * tight.sample_bytes;
    frame_unpack(ring_frame(ring, frame), &tight,
                 clip_buffer_frame(recorder->copy.buffer, recorder->copy.position));
    recorder->copy.is_whole = frame_check(ring_frame(ring, frame), &unused);
}

static void lose_all(struct recorder *recorder, const char *reason)
{
    for (struct clip_buffer *buffer = LIST_FIRST(&recorder->busy), *next; buffer; buffer = next) {
        next = LIST_NEXT(buffer, link);
        while (lose_pending(recorder, buffer, reason))
            continue;
    }
}

/* The clip may have been given up meanwhile. */
static void finish_copy(struct recorder *recorder)
{
    struct clip_buffer *buffer = recorder->copy.buffer;
    if (!recorder->copy.is_whole)
        lose_all(recorder, lost_frames);
    else if (buffer->pending_begun > buffer->pending_ended &&
             buffer->next_frame == recorder->copy.frame)
        buffer->stamps[buffer->next_position++ % buffer->capacity] =
            ring_stamp_to_store(ring_stamp(recorder->ring, buffer->next_frame++));
    clip_buffer_release(buffer);
    recorder->copy.buffer = NULL;
}

static bool is_whole(const struct clip_buffer *buffer)
{
    return buffer->next_frame >= oldest_pending(buffer)->end;
}

/* Returns false if the buffer has no pending clips left. It may then have been freed. */
static bool give_whole_clips(struct recorder *recorder, struct clip_buffer *buffer)
{
    while (is_whole(buffer) && clip_writer_has_room(recorder->writer)) {
        const struct pending_clip *clip = oldest_pending(buffer);
        clip_writer_give(recorder->writer, (struct clip){buffer, position_of(buffer, clip->first),
                                                         (uint32_t)(clip->end - clip->first),
                                                         clip->seq, clip->unix_ns});
        if (!end_pending(buffer))
            return false;
    }
    return true;
}

void recorder_work(struct recorder *recorder, uint64_t measured)
{
    if (recorder->reader->is_busy)
        return;
    if (recorder->copy.buffer)
        finish_copy(recorder);

    struct clip_buffer *furthest_behind = NULL;
    for (struct clip_buffer *buffer = LIST_FIRST(&recorder->busy), *next; buffer; buffer = next) {
        next = LIST_NEXT(buffer, link);
        if (give_whole_clips(recorder, buffer) && !is_whole(buffer) &&
            buffer->next_frame < measured && has_room(recorder, buffer) &&
            (!furthest_behind || buffer->next_frame < furthest_behind->next_frame))
            furthest_behind = buffer;
    }
    if (!furthest_behind)
        return;
    recorder->copy.buffer = clip_buffer_hold(furthest_behind);
    recorder->copy.frame = furthest_behind->next_frame;
    recorder->copy.position = furthest_behind->next_position;
    ring_reader_start(recorder->reader, recorder->copy.frame, copy_frame, recorder);
}

uint64_t recorder_oldest_needed(struct recorder *recorder, uint64_t measured, bool may_wait)
{
    /* The newest frame stays until its successor is measured, for comparing the two. */
    uint64_t needed = measured - MIN(MAX(recorder->history, 1), measured);
    for (struct clip_buffer *buffer = LIST_FIRST(&recorder->busy), *next; buffer; buffer = next) {
        next = LIST_NEXT(buffer, link);
        bool is_busy = true;
        while (is_busy && !may_wait && measured - buffer->next_frame > recorder->most_held)
            is_busy = lose_pending(recorder, buffer, NULL);
        if (is_busy)
            needed = MIN(needed, buffer->next_frame);
    }
    return needed;
}

void recorder_detach(struct recorder *recorder, uint64_t measured)
{
    for (uint64_t frame = queue_popped(&recorder->ring->queue); frame < measured; frame++) {
        if (!ring_detach(recorder->ring, frame))
            lose_all(recorder, lost_frames);
    }
}

void recorder_give_up(struct recorder *recorder)
{
    if (recorder->copy.buffer)
        finish_copy(recorder);
    lose_all(recorder, NULL);
}
