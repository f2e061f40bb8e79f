/* In place of the V4L2 and the synthetic source. It keeps its own count of the frames. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/random.h"
#include "source/source.h"
#include "test/simulation/story.h"

#define PROMPT_NS (20 * NS_PER_MS)

/* A row is longer than the ring's, and a buffer has room after its last. */
enum { MOST_BUFFERS = 32, STRIDE = WIDTH * 2 + 70, BUFFER_BYTES = (HEIGHT + 1) * STRIDE };

struct camera {
    struct source base;
    struct waiter *waiter;
    pthread_t opener;
    int64_t due_ns;
    bool is_due_set; /* With `lost_before`, for a wait that was stopped. */
    uint64_t lost_before;
    uint32_t buffer_count, buffers_in_use; /* A bit for each. */
    uint16_t buffers[MOST_BUFFERS][BUFFER_BYTES / 2];
};

static int64_t away_until_ns;

uint16_t pixel_of(uint64_t seq, uint32_t x, uint32_t y)
{
    /* The first pixel is the rule's, and keeps its value for a while. */
    uint64_t state = x + y == 0 ? seq / 5 : (seq * HEIGHT + y) * WIDTH + x + MOST_SEQS;
    return (uint16_t)random_next(&state);
}

bool is_soon_after(uint64_t seq, int64_t further_ns)
{
    int64_t excused_ns = world_held_up_ns() - facts.frames[seq].held_up_ns + further_ns;
    return clock_now_ns() - facts.frames[seq].taken_ns <=
           story.batch_wait_ms * NS_PER_MS + excused_ns + PROMPT_NS;
}

static bool inspect(const struct source_settings *settings, struct source_info *info,
                    struct error *err)
{
    return source_describe(settings, format_named("Y16"), (struct config_size){WIDTH, HEIGHT}, 0,
                           info, err);
}

static enum source_result unplug(struct error *err)
{
    sights->unplugs++;
    away_until_ns = clock_now_ns() + random_ns(2 * NS_PER_S);
    error_set(err, "the camera is unplugged");
    return SOURCE_AWAY;
}

static enum source_result open_source(const struct source_settings *settings, struct waiter *waiter,
                                      struct source **opened, struct error *err)
{
    if (story.unplug_chance && one_in(4))
        return unplug(err);
    if (clock_now_ns() < away_until_ns) {
        error_set(err, "the camera is not there");
        return SOURCE_AWAY;
    }
    struct camera *camera = calloc(1, sizeof *camera);
    CHECK(camera && inspect(settings, &camera->base.info, err));
    camera->waiter = waiter;
    camera->opener = pthread_self();
    camera->buffer_count = one_in(2) ? MOST_BUFFERS : 4 + random_up_to(MOST_BUFFERS - 4);
    camera->base.max_held = one_in(8) ? 0 : camera->buffer_count / 2;
    camera->base.max_waiting = camera->buffer_count - camera->base.max_held;
    *opened = &camera->base;
    return SOURCE_OK;
}

static enum source_result reopen(const struct source_settings *settings,
                                 const struct source_info *before, struct waiter *waiter,
                                 struct source **opened, struct error *err)
{
    enum source_result result = open_source(settings, waiter, opened, err);
    if (result == SOURCE_OK && before && one_in(8))
        (*opened)->info.plane = plane_make(WIDTH * 2, HEIGHT, 2);
    return result;
}

static void produce(enum fate fate)
{
    if (facts.produced == story.frames)
        return;
    CHECK(facts.produced < MOST_SEQS);
    facts.frames[facts.produced++].fate = fate;
}

static void set_due(struct camera *camera)
{
    int64_t period_ns = NS_PER_S / story.fps, now_ns = clock_now_ns();
    camera->due_ns = camera->due_ns ? camera->due_ns + period_ns : now_ns;
    int64_t overrun = (now_ns - camera->due_ns) / period_ns - camera->base.max_waiting;
    camera->lost_before =
        (uint64_t)MAX(overrun, 0) + (one_in(story.loss_chance) ? random_up_to(9) : 0);
    camera->due_ns += (int64_t)camera->lost_before * period_ns;
    if (one_in(story.stall_chance))
        camera->due_ns += random_ns(3 * NS_PER_S);
    camera->is_due_set = true;
}

static enum source_result wait_for_frame(struct camera *camera, struct frame_ref *frame,
                                         struct error *err)
{
    CHECK(camera->base.info.plane.width == WIDTH);
    if (one_in(story.unplug_chance))
        return unplug(err);
    if (one_in(story.hang_chance)) {
        facts.has_hung = true;
        world_wait(NULL, 0, NO_DEADLINE);
    }

    if (!camera->is_due_set)
        set_due(camera);
    int64_t stall_ns =
        story.stall_timeout_ms ? clock_now_ns() + story.stall_timeout_ms * NS_PER_MS : NO_DEADLINE;
    if (camera->waiter->wait(camera->waiter, -1, MIN(camera->due_ns, stall_ns)) == WAIT_STOPPED)
        return SOURCE_END;
    if (stall_ns < camera->due_ns) {
        sights->stalls++;
        return SOURCE_STALLED;
    }
    camera->is_due_set = false;
    frame->lost_before = camera->lost_before;
    for (uint64_t i = 0; i < frame->lost_before; i++)
        produce(FATE_LOST);
    frame->mono_ns = camera->due_ns;
    frame->is_damaged = one_in(story.damage_chance);
    return SOURCE_OK;
}

/* The pixels are overwritten, so that a reader that comes after the release gets wrong values. */
static void release(const struct frame_ref *frame)
{
    struct camera *camera = frame->owner;
    uint32_t bit = 1U << frame->buffer_index;
    CHECK(camera->buffers_in_use & bit);
    camera->buffers_in_use &= ~bit;
    memset(camera->buffers[frame->buffer_index], 0, BUFFER_BYTES);
}

/* Puts the frame in the slot, or in the camera's own buffer. Another thread may run meanwhile. */
static void draw(struct camera *camera, uint64_t seq, uint8_t *slot, struct frame_ref *frame)
{
    bool is_in_slot = slot && one_in(4);
    uint32_t index = (uint32_t)__builtin_ctz(~camera->buffers_in_use);
    uint8_t *pixels = is_in_slot ? slot : (uint8_t *)camera->buffers[index];
    size_t stride = is_in_slot ? camera->base.info.plane.stride : STRIDE;
    for (uint32_t y = 0; slot && y < HEIGHT; y++) {
        if (y == HEIGHT / 2 && one_in(4))
            world_sleep(0);
        for (uint32_t x = 0; x < WIDTH; x++)
            ((uint16_t *)(pixels + y * stride))[x] = pixel_of(seq, x, y);
    }
    frame_set_plane(frame, camera->base.info.format, 0, pixels, stride);
    if (!is_in_slot) {
        camera->buffers_in_use |= 1U << index;
        frame->buffer_index = index;
        frame->is_uncached = one_in(4); /* So it is unpacked first. */
        frame->release = release;
        frame->owner = camera;
    }
}

static enum source_result acquire(struct source *base, struct slot_provider *slots,
                                  struct frame_ref *frame, struct error *err)
{
    struct camera *camera = (struct camera *)base;
    CHECK((uint32_t)__builtin_popcount(camera->buffers_in_use) <= base->max_held);
    enum source_result result =
        story.source == SOURCE_CAMERA ? wait_for_frame(camera, frame, err) : SOURCE_OK;
    if (result != SOURCE_OK)
        return result;
    bool is_damaged = frame->is_damaged;
    uint8_t *slot;
    if (!slots->offer(slots, frame, &slot))
        return SOURCE_END;

    uint64_t seq = facts.produced;
    CHECK(story.source != SOURCE_LOSSLESS || seq == 0 || is_soon_after(seq - 1, 0));
    draw(camera, seq, slot, frame);
    if (slot && one_in(story.damage_chance)) /* As a decoder finds it. */
        is_damaged = frame->is_damaged = true;
    sights->borrowed_turns += !pthread_equal(pthread_self(), camera->opener);
    sights->damaged_frames += is_damaged;
    produce(is_damaged ? FATE_LOST : slot ? FATE_TAKEN : FATE_PASSED_OVER);
    facts.frames[seq].mono_ns = camera->due_ns;
    facts.frames[seq].taken_ns = clock_now_ns();
    facts.frames[seq].held_up_ns = world_held_up_ns();
    return SOURCE_OK;
}

static void close_source(struct source *base)
{
    CHECK(((struct camera *)base)->buffers_in_use == 0);
    free(base);
}

const struct source_type source_v4l2 = {.name = "v4l2",
                                        .is_camera = true,
                                        .inspect = inspect,
                                        .open = open_source,
                                        .reopen = reopen,
                                        .acquire = acquire,
                                        .close = close_source};

const struct source_type source_synthetic = {.name = "synthetic",
                                             .inspect = inspect,
                                             .open = open_source,
                                             .acquire = acquire,
                                             .close = close_source};
