/* A plugin that shows the tests what roicast gives it, and misbehaves as its keys say.
 *
 *   fields = NAME/DTYPE/AXIS/...  Adds these, separated by spaces. The axis w is the ROI's width.
 *                                 Element N is N plus the first pixel of the box.
 *   unit = TEXT                   Their unit.
 *   report = yes                  Adds fields for the stamp, the batch and the ROI's sum.
 *   silent = yes                  Writes none of `fields`.
 *   pause_ms = N                  `measure` sleeps so long in its 20th call.
 *   status = N                    `create` returns it.
 *   enqueue = N                   `enqueue` returns it. Without this key, it runs on the host.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "roicast/plugin.h"

#ifndef ABI
#define ABI ROICAST_PLUGIN_ABI
#endif
#ifndef VERSION
#define VERSION 1
#endif

enum { MOST_FIELDS = 300 };

static const char *const report_names[] = {"own_seq", "own_time_us", "own_mono_us", "batch",
                                           "own_sum", "calls",       "version"};
enum { REPORT_COUNT = sizeof report_names / sizeof report_names[0] };

struct field {
    size_t offset, length;
    uint32_t dtype;
};

struct state {
    struct field fields[MOST_FIELDS];
    size_t field_count;
    size_t report[REPORT_COUNT];
    int reports, is_silent, enqueue_status;
    int64_t calls;
    useconds_t pause_us;
};

static struct field add_field(struct roicast_setup *setup, char *text)
{
    struct roicast_field_spec spec = {.name = strsep(&text, "/"),
                                      .unit = setup->setting(setup, "unit")};
    spec.dtype = (uint32_t)strtoul(strsep(&text, "/"), NULL, 10);
    size_t length = 1;
    for (size_t i = 0; text && i < 4; i++) {
        const char *axis = strsep(&text, "/");
        spec.shape[i] = *axis == 'w' ? setup->width : (uint32_t)strtoul(axis, NULL, 10);
        length *= spec.shape[i];
    }
    return (struct field){roicast_add_field(setup, spec), length, spec.dtype};
}

static int create(struct roicast_setup *setup)
{
    struct state *state = setup->state = calloc(1, sizeof *state);
    const char *fields = setup->setting(setup, "fields"), *status = setup->setting(setup, "status");
    char *copy = strdup(fields ? fields : ""), *rest = fields ? copy : NULL;
    if (!state || !copy)
        abort();
    while (rest && state->field_count < MOST_FIELDS)
        state->fields[state->field_count++] = add_field(setup, strsep(&rest, " "));
    free(copy);

    const char *pause = setup->setting(setup, "pause_ms");
    state->pause_us = pause ? 1000 * (useconds_t)strtoul(pause, NULL, 10) : 0;
    state->is_silent = setup->setting(setup, "silent") != NULL;
    state->reports = setup->setting(setup, "report") != NULL;
    for (size_t i = 0; state->reports && i < REPORT_COUNT; i++)
        state->report[i] = roicast_add_field(
            setup, (struct roicast_field_spec){.name = report_names[i], .dtype = ROICAST_I64});

    const char *enqueue = setup->setting(setup, "enqueue");
    state->enqueue_status = enqueue ? (int)strtol(enqueue, NULL, 10) : 0;
    if (!enqueue)
        setup->cuda_stream = NULL;
    return status ? (int)strtol(status, NULL, 10) : 0;
}

static void write_field(const struct field *field, void *out, size_t first)
{
    for (size_t i = 0, value = first; i < field->length; i++, value++) {
        if (field->dtype == ROICAST_U8)
            ((uint8_t *)out)[i] = (uint8_t)value;
        else if (field->dtype == ROICAST_U16)
            ((uint16_t *)out)[i] = (uint16_t)value;
        else if (field->dtype == ROICAST_U32 || field->dtype == ROICAST_I32)
            ((uint32_t *)out)[i] = (uint32_t)value;
        else if (field->dtype == ROICAST_I64)
            ((int64_t *)out)[i] = (int64_t)value;
        else if (field->dtype == ROICAST_F32)
            ((float *)out)[i] = (float)value;
        else
            ((double *)out)[i] = (double)value;
    }
}

static void measure(void *own, const struct roicast_batch *batch)
{
    struct state *state = own;
    if (++state->calls == 20)
        usleep(state->pause_us);
    for (uint32_t frame = 0; frame < batch->frame_count; frame++) {
        for (size_t i = 0; !state->is_silent && i < state->field_count; i++)
            write_field(&state->fields[i], roicast_result(batch, frame, state->fields[i].offset),
                        roicast_pixel(batch, frame, 0, 0));

        int64_t sum = 0;
        for (uint32_t at = 0; at < batch->width * batch->height; at++)
            sum += batch->mask[at]
                       ? roicast_pixel(batch, frame, at % batch->width, at / batch->width)
                       : 0;
        struct roicast_stamp stamp = batch->stamps[frame];
        const int64_t values[REPORT_COUNT] = {
            (int64_t)stamp.seq, stamp.time_us, stamp.mono_us, batch->frame_count, sum,
            state->calls,       VERSION};
        for (size_t i = 0; state->reports && i < REPORT_COUNT; i++)
            *(int64_t *)roicast_result(batch, frame, state->report[i]) = values[i];
    }
}

static int enqueue(void *own, const struct roicast_batch *batch)
{
    (void)batch;
    return ((const struct state *)own)->enqueue_status;
}

const struct roicast_plugin roicast_plugin = {
    sizeof roicast_plugin, ABI, create, measure, enqueue, free};
