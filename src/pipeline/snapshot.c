#include "pipeline/snapshot.h"

#include "pipeline/process.h"

/* Frames that are copied keep their colour only when asked. A picture waits this long for one. */
#define COLOUR_PATIENCE_NS (500 * NS_PER_MS)

static void answer(struct snapshot_request *snapshot)
{
    const struct wake *wake = snapshot->wake;
    snapshot->is_answered = true;
    wake_signal(wake);
}

static void copy_frame(const struct ring *ring, uint64_t number, void *argument)
{
    struct snapshot_request *snapshot = argument;
    const struct frame_ref *frame = ring_frame(ring, number);
    struct error unused;
    frame_unpack(frame, &ring->plane, snapshot->pixels);
    snapshot->has_colours = snapshot->colours && frame_has_channels(frame);
    for (enum channel colour = CHANNEL_RED; snapshot->has_colours && colour < CHANNEL_COUNT;
         colour++)
        channel_unpack(frame, colour, &ring->plane,
                       snapshot->colours + (colour - CHANNEL_RED) * ring->plane.bytes);
    snapshot->is_lost = !frame_check(frame, &unused);
    if (snapshot->is_lost)
        snapshot->number = 0;
    answer(snapshot);
}

static bool waits_for_colour(struct process *process, int64_t now_ns)
{
    if (process->picture_deadline_ns == 0)
        process->picture_deadline_ns = now_ns + COLOUR_PATIENCE_NS;
    return now_ns < process->picture_deadline_ns;
}

void snapshot_take(struct process *process, int64_t now_ns)
{
    struct snapshot_request *snapshot = process->snapshot;
    if (!snapshot || process->reader.is_busy)
        return;
    bool has_colour = process->measured > 0 &&
                      frame_has_channels(ring_frame(process->ring, process->measured - 1));
    bool is_new = process->measured > snapshot->number ||
                  (snapshot->colours && has_colour && !snapshot->has_colours);
    if (snapshot->colours && !(is_new && has_colour)) {
        process->picture_wants_colour = true;
        if (is_new && waits_for_colour(process, now_ns))
            return;
    }

    process->picture_deadline_ns = 0;
    process->snapshot = NULL;
    if (!is_new) {
        answer(snapshot);
        return;
    }
    snapshot->number = process->measured;
    snapshot->seq = process->last_seq;
    ring_reader_start(&process->reader, process->measured - 1, copy_frame, snapshot);
}
