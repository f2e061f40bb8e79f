#include "test/unit/unit.h"

#include "test/cuda/rig.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "measure/fields.h"
#include "source/file/settings.h"
#include "test/support/rois.h"
#include "test/support/workloads.h"

enum { MOST_ROIS = 512 };

struct rig {
    struct rig_options options;
    struct source_settings source;
    struct file_settings file;
    struct pipeline_settings settings;
    char path[32];
    int pipe[2];
    struct timing timing;
    struct plan *plan;
    struct derivation *derivation;
    struct program *program;
    struct pipeline *pipeline;
    uint64_t fed, taken;
    uint16_t frame[];
};

static size_t frame_bytes(const struct rig_options *options)
{
    return (size_t)options->width * options->height * sizeof(uint16_t);
}

static void sleep_until_woken(const struct rig *rig)
{
    REQUIRE(wake_wait(&(struct wake){.fd = -1}, pipeline_wake_fd(rig->pipeline),
                      clock_now_ns() + 60 * NS_PER_S));
}

static void compile(struct rig *rig)
{
    /* The first is the whole frame. The others are small, and in as many rows as there are. */
    static struct roi_settings rois[MOST_ROIS];
    const struct rig_options *options = &rig->options;
    struct error err;
    rois[0] = roi_make(rect_make(0, 0, (int32_t)options->width, (int32_t)options->height), "stats");
    for (uint32_t i = 1; i < options->roi_count; i++)
        rois[i] = roi_make(rect_make(0, (int32_t)(i % options->height), 3, 1), "stats");
    rig->plan = plan_compile(&(struct plan_request){plane_make(options->width, options->height, 2),
                                                    UINT16_MAX, rois, options->roi_count},
                             &err);
    REQUIRE(rig->plan);
}

struct rig *rig_open(const struct rig_options *options)
{
    struct rig *rig = calloc(1, sizeof *rig + frame_bytes(options));
    REQUIRE(rig && pipe(rig->pipe) == 0);
    rig->options = *options;
    snprintf(rig->path, sizeof rig->path, "/dev/fd/%d", rig->pipe[0]);
    rig->file.path = rig->path;
    rig->source = (struct source_settings){.own = &rig->file,
                                           .size = {options->width, options->height},
                                           .format = format_named("Y16")};
    while (source_type_at(rig->source.type) != &source_file)
        rig->source.type++;
    rig->settings = (struct pipeline_settings){.max_batch = options->max_batch,
                                               .batch_wait_ms = options->batch_wait_ms,
                                               .ring_frames = options->ring_frames};
    compile(rig);

    struct error err;
    log_set_level(LOG_LEVEL_WARNING);
    struct backend *backend = cuda_backend_create(&options->cuda, &err);
    REQUIRE(backend);
    rig->pipeline = pipeline_create(&rig->settings, &rig->source, backend, &rig->timing, &err);
    REQUIRE(rig->pipeline);
    return rig;
}

static void start(struct rig *rig)
{
    struct error err;
    while (pipeline_poll(rig->pipeline) != PIPELINE_NEEDS_PLAN)
        sleep_until_woken(rig);
    static struct rules no_rules;
    REQUIRE(rig->derivation = derivation_compile(rig->plan, NULL, NULL, &err));
    REQUIRE(rig->program = program_create(rig->plan, &(struct calc_list){0}, NULL, &err));
    REQUIRE(pipeline_start(rig->pipeline,
                           (struct pipeline_job){rig->plan, &no_rules, &rig->plan->layout,
                                                 rig->derivation, rig->program},
                           &err));
}

void rig_feed(struct rig *rig, uint32_t frame_count)
{
    size_t bytes = frame_bytes(&rig->options);
    for (uint32_t i = 0; i < frame_count; i++) {
        fill_randomly((uint8_t *)rig->frame, bytes, rig->fed);
        /* The source opens on the first bytes, and takes no more until there is a ring. */
        size_t head = rig->fed++ == 0 ? 64 : 0;
        REQUIRE(write(rig->pipe[1], rig->frame, head) == (ssize_t)head);
        if (head > 0)
            start(rig);
        REQUIRE(write(rig->pipe[1], (uint8_t *)rig->frame + head, bytes - head) ==
                (ssize_t)(bytes - head));
    }
}

bool rig_has_frame(struct rig *rig)
{
    struct pipeline_item item;
    if (pipeline_poll(rig->pipeline) == PIPELINE_OVER) {
        fprintf(stderr, "the pipeline failed: %s\n", pipeline_error(rig->pipeline)->text);
        abort();
    }
    if (!pipeline_take(rig->pipeline, &item))
        return false;
    REQUIRE(item.message.type == MESSAGE_FRAME && item.message.frame.header->seq == rig->taken);

    int64_t expected = 0, count_and_sum[2];
    fill_randomly((uint8_t *)rig->frame, frame_bytes(&rig->options), rig->taken++);
    for (size_t i = 0; i < (size_t)rig->options.width * rig->options.height; i++)
        expected += rig->frame[i];
    memcpy(count_and_sum, item.message.frame.header + 1, sizeof count_and_sum);
    REQUIRE(count_and_sum[1] == expected);
    return true;
}

void rig_await_frame(struct rig *rig)
{
    while (!rig_has_frame(rig))
        sleep_until_woken(rig);
}

struct timing *rig_timing(struct rig *rig)
{
    return &rig->timing;
}

void rig_close(struct rig *rig)
{
    pipeline_destroy(rig->pipeline);
    program_destroy(rig->program);
    derivation_destroy(rig->derivation);
    plan_destroy(rig->plan);
    close(rig->pipe[0]);
    close(rig->pipe[1]);
    free(rig);
}
