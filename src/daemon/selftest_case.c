#include "daemon/selftest_case.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/random.h"
#include "cpu/backend.h"
#include "measure/table.h"
#include "plugin/plugin.h"
#include "roi/threshold/sums.h"

/* The slots are no multiple of the batch, so that batches wrap at every place. */
enum { SLOT_COUNT = 11 };

/* Most numbers are small, since a key such as `bins` sets the size of the sums. */
static void randomise_keys(const struct measurement *measurement, uint32_t top, uint64_t *random)
{
    const struct config_table *table = &measurement->type->keys;
    for (const struct config_key *key = table->keys; key && key < table->keys + table->key_count;
         key++) {
        if (key->parse != config_parse_whole)
            continue;
        uint32_t most = random_below(random, 8) == 0 ? top : 300;
        uint32_t value =
            (uint32_t)key->min + random_below(random, (uint32_t)MIN(key->max - key->min, most) + 1);
        memcpy((char *)measurement->settings + key->offset, &value, sizeof value);
    }
}

bool selftest_fill_roi(struct roi_settings *roi, uint64_t chosen, uint32_t top, uint64_t *random,
                       struct error *err)
{
    roi->name = "test";
    uint32_t kind = random_below(random, 3);
    roi->threshold.is_share = kind == 2;
    roi->threshold.value =
        kind == 0 ? 0 : random_below(random, (kind == 2 ? WHOLE_SHARE : top) + 1);
    roi->range.low = random_below(random, top);
    roi->range.high = roi->range.low + 1 + random_below(random, top - roi->range.low);
    for (size_t i = 0; measure_at(i); i++) {
        if (!(chosen >> i & 1))
            continue;
        if (!roi_settings_add(roi, measure_at(i), err))
            return false;
        randomise_keys(&roi->measurements[roi->measurement_count - 1], top, random);
    }
    return true;
}

bool selftest_make_correction(struct correction *correction, const struct plane *plane,
                              uint64_t *random, struct error *err)
{
    if (!correction_allocate(correction, plane, err))
        return false;
    correction->pedestal = 1000;
    for (size_t i = 0; i < correction->plane.bytes / sizeof(uint16_t); i++) {
        uint64_t bits = random_next(random);
        correction->dark[i] = (uint16_t)(bits >> 48 >> (16 - 8 * plane->sample_bytes));
        correction->gain[i] = (uint32_t)bits >> (bits >> 32) % 24;
    }
    return true;
}

struct runner {
    const struct selftest_case *test;
    uint64_t random;
    struct backend *tested, *reference;
    uint8_t *frames, *reference_frames; /* Both rings have the same frames in the same slots. */
    struct frame_stamp stamps[SLOT_COUNT];
    struct wake wake;
    struct backend_listener listener;
    uint32_t submitted, checked, batch_count;
};

static bool set_up(struct runner *runner, struct error *err)
{
    runner->listener = backend_null_listener(&runner->wake);
    runner->listener.stamps = runner->stamps;
    runner->listener.may_shift = runner->test->shift > 0;
    if (!wake_open(&runner->wake, err) || !(runner->reference = cpu_backend_create(false, err)))
        return false;

    const struct selftest_case *test = runner->test;
    const struct plane *plane = &test->plan->plane;
    struct backend *tested = runner->tested, *reference = runner->reference;
    return (runner->frames = tested->ops->allocate_frames(tested, plane, SLOT_COUNT, err)) &&
           (runner->reference_frames =
                reference->ops->allocate_frames(reference, plane, SLOT_COUNT, err)) &&
           backend_load(tested, test->plan, SELFTEST_MAX_BATCH, &runner->listener, err) &&
           backend_load(reference, test->reference_plan, SELFTEST_MAX_BATCH, &runner->listener,
                        err);
}

/* The second frame is white and the third black. The padding gets the same, so that a kernel
 * which counts it is caught. */
static void make_frame(struct runner *runner, uint32_t frame)
{
    size_t bytes = runner->test->plan->plane.bytes, slot = frame % SLOT_COUNT;
    uint8_t *pixels = runner->reference_frames + slot * bytes;
    uint64_t mask = runner->test->value_mask * UINT64_C(0x0001000100010001);
    for (size_t at = 0; at < bytes; at += sizeof(uint64_t)) {
        uint64_t word = mask & (frame == 1 ? mask : frame == 2 ? 0 : random_next(&runner->random));
        memcpy(pixels + at, &word, sizeof word);
    }
    memcpy(runner->frames + slot * bytes, pixels, bytes);
    uint16_t *words = (uint16_t *)pixels;
    for (size_t i = 0; runner->test->shift > 0 && i < bytes / sizeof *words; i++)
        words[i] = (uint16_t)((uint32_t)words[i] >> runner->test->shift);
    runner->stamps[slot] =
        (struct frame_stamp){frame, frame * 2 * NS_PER_MS, frame * 2 * NS_PER_MS};
}

/* Makes all the frames first, so that the batches then follow each other without a pause. */
static bool fill_backend(struct runner *runner, struct error *err)
{
    struct batch batches[SLOT_COUNT / SELFTEST_MAX_BATCH];
    size_t count = 0;
    while (runner->batch_count < MIN(runner->tested->depth, COUNT_OF(batches)) &&
           runner->submitted < runner->test->frame_count) {
        uint32_t size = random_below(&runner->random, SELFTEST_MAX_BATCH) + 1;
        size = MIN(size, runner->test->frame_count - runner->submitted);
        batches[count++] = (struct batch){runner->submitted % SLOT_COUNT, size,
                                          runner->submitted > 0, .shift = runner->test->shift};
        runner->batch_count++;
        for (; size > 0; size--)
            make_frame(runner, runner->submitted++);
    }
    for (size_t i = 0; i < count; i++) {
        if (!runner->tested->ops->submit(runner->tested, batches[i], err))
            return false;
    }
    return true;
}

static bool compare_plugins(const struct selftest_case *test, const uint8_t *sums,
                            const uint8_t *host_results, struct error *err)
{
    for (size_t i = 0; i < test->plan->roi_count; i++) {
        const struct plan_roi *roi = &test->plan->rois[i];
        const struct roi_settings *settings = roi->section->settings;
        for (size_t j = 0; roi->instances && j < settings->measurement_count; j++) {
            if (roi->instances[j].is_on_gpu &&
                !plugin_compare(&roi->instances[j], sums,
                                &test->reference_plan->rois[i].instances[j], host_results, err))
                return error_add_context(err, "plugin %s on %s",
                                         settings->measurements[j].type->name, settings->name);
        }
    }
    return true;
}

static bool check_next_batch(struct runner *runner, struct error *err)
{
    struct batch_result result, expected;
    struct backend *reference = runner->reference;
    if (!backend_await(runner->tested, &runner->wake, &result, err))
        return false;
    result.batch.shift = 0;
    if (!reference->ops->submit(reference, result.batch, err) ||
        !backend_await(reference, NULL, &expected, err))
        return false;
    runner->batch_count--;

    const struct selftest_case *test = runner->test;
    size_t bytes = test->plan->sums_bytes, host_bytes = test->reference_plan->host_result_bytes;
    for (size_t i = 0; i < result.batch.frame_count; i++, runner->checked++) {
        const uint8_t *sums = result.sums + i * bytes;
        if (host_bytes > 0 &&
            !compare_plugins(test, sums, expected.host_results + i * host_bytes, err))
            return error_add_context(err, "frame %u", runner->checked);
        if (host_bytes == 0 && memcmp(sums, expected.sums + i * bytes, bytes) != 0)
            return error_set(err, "the sums of frame %u differ from the scalar reference's",
                             runner->checked);
    }
    return true;
}

bool selftest_case_run(const struct selftest_case *test, struct backend *backend, struct error *err)
{
    struct runner *runner = memory_new(1, sizeof *runner, "the self-test", err);
    if (!runner)
        return false;
    *runner = (struct runner){.test = test, .random = test->seed, .tested = backend};

    bool has_passed = set_up(runner, err);
    while (has_passed && runner->checked < test->frame_count) {
        has_passed = fill_backend(runner, err) && check_next_batch(runner, err);
        /* Now and then let the streams run dry, so that the next batches start together. */
        while (has_passed && runner->batch_count > 0 && random_below(&runner->random, 2))
            has_passed = check_next_batch(runner, err);
    }

    if (backend->is_broken)
        return false;
    backend->ops->release(backend_commit(backend, NULL));
    if (runner->reference)
        runner->reference->ops->destroy(runner->reference);
    wake_close(&runner->wake);
    free(runner);
    return has_passed;
}
