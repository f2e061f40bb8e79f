#include "frame/frame_tap.h"

#include <stdlib.h>

#include "base/memory.h"

enum { COPYING = 1, FEWEST_FRAMES = 2, MOST_FRAMES = 4096 };

/* The process thread passes over frames without a word to the reader. */
#define LOOK_AGAIN_NS (10 * NS_PER_MS)

struct frame_tap *frame_tap_add(struct frame_tap **list, size_t buffer_bytes, uint32_t every,
                                struct error *err)
{
    struct frame_tap *tap = memory_new(1, sizeof *tap, "the recording", err);
    if (!tap)
        return NULL;
    *tap = (struct frame_tap){*list, buffer_bytes, every};
    *list = tap;
    return wake_open(&tap->work, err) && wake_open(&tap->advanced, err) ? tap : NULL;
}

void frame_taps_destroy(struct frame_tap *list)
{
    frame_taps_stop(list);
    for (struct frame_tap *tap = list, *next; tap; tap = next) {
        next = tap->next;
        memory_unmap(tap->pixels, tap->queue.capacity * tap->plane.bytes);
        free(tap->frames);
        wake_close(&tap->work);
        wake_close(&tap->advanced);
        free(tap);
    }
}

void frame_tap_want_until(struct frame_tap *tap, uint64_t end)
{
    tap->wanted_end = end;
    wake_signal(&tap->work);
}

void frame_tap_stop_waiting(struct frame_tap *tap)
{
    tap->may_wait = false;
    wake_signal(&tap->work);
}

static void copy_frame(struct frame_tap *tap, uint64_t frame)
{
    uint32_t slot = queue_slot(&tap->queue, queue_pushed(&tap->queue));
    const struct frame_ref *reference = ring_frame(tap->ring, frame);
    struct error unused;
    frame_unpack(reference, &tap->plane, tap->pixels + slot * tap->plane.bytes);
    tap->frames[slot] = frame;
    if (frame_check(reference, &unused))
        queue_push(&tap->queue, 1);
}

static void run_tap(void *argument)
{
    struct frame_tap *tap = argument;
    while (!tap->should_stop) {
        uint64_t cursor = tap->cursor, frame = cursor / 2;
        bool is_wanted = frame < tap->wanted_end, has_room = queue_has_room(&tap->queue, 1);
        if (frame >= tap->measured || (is_wanted && !has_room && tap->may_wait)) {
            wake_wait(&tap->work, -1, NO_DEADLINE);
            continue;
        }
        if (!atomic_compare_exchange_strong(&tap->cursor, &cursor, cursor + COPYING))
            continue;
        if (is_wanted && has_room && ring_stamp(tap->ring, frame)->seq % tap->every == 0)
            copy_frame(tap, frame);
        tap->cursor = (frame + 1) * 2;
        wake_signal(&tap->advanced);
        if (tap->may_wait || tap->measured - frame > tap->most_held)
            wake_signal(tap->ring_owner);
    }
}

bool frame_taps_start(struct frame_tap *list, struct ring *ring, const struct wake *ring_owner,
                      uint32_t most_held, struct tap_colour colour, bool may_wait,
                      struct error *err)
{
    for (struct frame_tap *tap = list; tap; tap = tap->next) {
        tap->plane = ring->plane;
        tap->plane.stride = ring->plane.width * ring->plane.sample_bytes;
        tap->plane.bytes = (size_t)tap->plane.stride * ring->plane.height;
        tap->colour = colour;
        tap->ring = ring;
        tap->ring_owner = ring_owner;
        tap->most_held = most_held;
        tap->may_wait = may_wait;
        size_t count = MAX(MIN(tap->buffer_bytes / tap->plane.bytes, MOST_FRAMES), FEWEST_FRAMES);
        queue_init(&tap->queue, (uint32_t)count, &tap->work, NULL);
        const char *what = "a recording's buffer_mb";
        if (!(tap->pixels = memory_map(count * tap->plane.bytes, what, err)) ||
            !(tap->frames = memory_new(count, sizeof *tap->frames, what, err)) ||
            !thread_start(&tap->thread, "frame tap", THREAD_BACKGROUND, run_tap, tap, err))
            return false;
    }
    return true;
}

uint64_t frame_taps_offer(struct frame_tap *list, uint64_t measured)
{
    uint64_t needed = measured;
    for (struct frame_tap *tap = list; tap; tap = tap->next) {
        uint64_t cursor = tap->cursor, frame = cursor / 2;
        uint64_t kept = frame >= tap->wanted_end ? measured
                        : tap->may_wait          ? frame
                                                 : measured - MIN(tap->most_held, measured);
        if (kept > frame && !(cursor & COPYING) &&
            atomic_compare_exchange_strong(&tap->cursor, &cursor, kept * 2))
            frame = kept;
        if (atomic_exchange(&tap->measured, measured) != measured && frame < measured)
            wake_signal(&tap->work);
        needed = MIN(needed, frame);
    }
    return needed;
}

void frame_taps_stop(struct frame_tap *list)
{
    for (struct frame_tap *tap = list; tap; tap = tap->next) {
        tap->should_stop = true;
        if (tap->thread.is_started)
            wake_signal(&tap->work);
        thread_join(&tap->thread);
        tap->cursor = UINT64_MAX;
    }
}

bool frame_tap_is_past(const struct frame_tap *tap, uint64_t frame)
{
    return tap->cursor / 2 > frame;
}

void frame_tap_await(const struct frame_tap *tap, uint64_t frame)
{
    while (!frame_tap_is_past(tap, frame))
        wake_wait(&tap->advanced, -1, clock_now_ns() + LOOK_AGAIN_NS);
}
