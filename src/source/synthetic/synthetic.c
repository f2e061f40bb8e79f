/* The synthetic source: a moving pattern with noise.
 *
 * Rendering a frame would cost more than measuring it. So a few canvases, a little larger than the
 * frame and each with its own noise, are rendered at the start, and every frame is a window into
 * one of them. Frame N is the same in every run.
 *
 * The canvases never change, since frames are measured in them. With another exposure or gain than
 * the default, each window is mapped through a table into the ring's slot. */
#include <math.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/random.h"
#include "source/source.h"
#include "source/synthetic/controls.h"
#include "source/synthetic/pattern.h"

#define CANVAS_BUDGET_BYTES (16 * MIB)

enum {
    MOST_CANVASES = 4,
    REACH_DIVISOR = 8, /* A pattern moves by up to an eighth of the frame. */
    PERIOD_X_FRAMES = 2000,
    PERIOD_Y_FRAMES = 1300,
};

/* As fractions of the largest sample. */
static const double dark_level = 0.02, noise_span = 0.01, peak_level = 0.8;

struct synthetic_settings {
    uint32_t pattern; /* An index for pattern_at. */
};

struct synthetic_source {
    struct source base;
    const struct pattern *pattern;
    uint32_t reach_x, reach_y;
    uint32_t depth;      /* The samples of a pixel: 3 for RGB24, and otherwise 1. */
    struct plane canvas; /* Its width is in samples. */
    uint8_t *exposed;    /* For RGB24, which does not fit in a slot. */
    size_t canvas_count;
    uint8_t *canvases;
    uint64_t frame;
    struct synthetic_factors factors;  /* Those that `response` was made for. */
    uint16_t response[UINT16_MAX + 1]; /* From a canvas's sample to the shifted value. */
};

static const struct pattern *pattern_of(const struct source_settings *settings)
{
    return pattern_at(((const struct synthetic_settings *)settings->own)->pattern);
}

static bool inspect(const struct source_settings *settings, struct source_info *info,
                    struct error *err)
{
    const struct pixel_format *format =
        settings->format ? settings->format
                         : format_named(pattern_of(settings)->tint ? "RGB24" : "Y16");
    bool is_rgb = format == format_named("RGB24");
    if (!format_is_plain(format, 0) && !is_rgb)
        return config_fail(
            err, settings->section, "format",
            "the synthetic source makes unpacked formats, such as GREY, Y12 or Y16, not %s",
            format->name);
    struct config_size size =
        settings->size.width > 0 ? settings->size : (struct config_size){640, 480};
    if (!synthetic_controls_check(settings->controls, err) ||
        !source_describe(settings, format, size, 0, info, err))
        return false;
    if (format->model == MODEL_YUV) /* It makes no chroma. */
        info->colour_format = format_of_plane(&info->plane);
    return true;
}

static void render_row(const struct synthetic_source *source, const double *levels,
                       const double *tints, uint64_t *random, uint8_t *row)
{
    double largest = (1U << source->base.info.format->bits) - 1;
    for (size_t x = 0; x < source->canvas.width; x++) {
        double noise = noise_span * (random_below(random, 1024) / 1024.0 - 0.5);
        uint16_t value =
            (uint16_t)(largest * (dark_level + noise + peak_level * levels[x] * tints[x]));
        if (source->canvas.sample_bytes == 2)
            ((uint16_t *)row)[x] = value;
        else
            row[x] = (uint8_t)value;
    }
}

static enum source_result render(struct synthetic_source *source, struct waiter *waiter,
                                 struct error *err)
{
    const struct plane *canvas = &source->canvas;
    struct config_size frame = {source->base.info.plane.width, source->base.info.plane.height};
    double *columns = memory_new(canvas->width, 3 * sizeof *columns, "the synthetic pattern", err);
    if (!columns)
        return SOURCE_FAILED;
    double *levels = columns + canvas->width, *tints = levels + canvas->width;
    for (uint32_t i = 0; i < canvas->width; i++) {
        uint32_t column = i / source->depth;
        double x = (double)column - source->reach_x;
        columns[i] = source->pattern->of_column(x, frame);
        tints[i] =
            source->depth > 1 && source->pattern->tint ? source->pattern->tint(x, frame)[i % 3] : 1;
    }

    uint64_t random = 1;
    bool is_stopped = false;
    for (size_t row = 0; !is_stopped && row < source->canvas_count * canvas->height; row++) {
        uint32_t y = (uint32_t)(row % canvas->height);
        source->pattern->draw_row((double)y - source->reach_y, frame, columns, canvas->width,
                                  levels);
        render_row(source, levels, tints, &random, source->canvases + row * canvas->stride);
        is_stopped = waiter->wait(waiter, -1, 0) == WAIT_STOPPED;
    }
    free(columns);
    return is_stopped ? SOURCE_END : SOURCE_OK;
}

static enum source_result open_synthetic(const struct source_settings *settings,
                                         struct waiter *waiter, struct source **opened,
                                         struct error *err)
{
    struct synthetic_source *source = memory_new(1, sizeof *source, "the synthetic source", err);
    if (!source)
        return SOURCE_FAILED;
    *opened = &source->base;
    source->base.max_waiting = UINT32_MAX;
    if (!inspect(settings, &source->base.info, err))
        return SOURCE_FAILED;
    synthetic_controls_apply(settings->controls);

    const struct plane *frame = &source->base.info.plane;
    source->pattern = pattern_of(settings);
    source->depth = source->base.info.format->model == MODEL_RGB ? 3 : 1;
    source->reach_x = source->pattern->stays_in_cells ? 1 : frame->width / REACH_DIVISOR;
    source->reach_y = source->pattern->stays_in_cells ? 1 : frame->height / REACH_DIVISOR;
    source->canvas = plane_make((frame->width + 2 * source->reach_x) * source->depth,
                                frame->height + 2 * source->reach_y, frame->sample_bytes);
    source->canvas_count = MAX(MIN(CANVAS_BUDGET_BYTES / source->canvas.bytes, MOST_CANVASES), 1);
    if (source->depth > 1 &&
        !(source->exposed = memory_new(1, source->canvas.bytes, "a synthetic frame", err)))
        return SOURCE_FAILED;
    source->canvases =
        memory_map(source->canvas_count * source->canvas.bytes, "the synthetic frames", err);
    return source->canvases ? render(source, waiter, err) : SOURCE_FAILED;
}

static size_t window_start(uint64_t frame, unsigned period, uint32_t reach)
{
    return (size_t)lround(reach * (1 - sin(2 * M_PI * (double)(frame % period) / period)));
}

/* The exposure scales what is above the dark level, and the gain scales everything. */
static void make_response(struct synthetic_source *source, struct synthetic_factors factors)
{
    const struct source_info *info = &source->base.info;
    uint32_t largest = (1U << info->format->bits) - 1;
    double dark = dark_level * largest;
    for (uint32_t sample = 0; sample <= largest; sample++) {
        double value = (dark + (sample - dark) * factors.exposure) * factors.gain;
        source->response[sample] = (uint16_t)((uint32_t)MIN(MAX(value, 0), largest) >> info->shift);
    }
    source->factors = factors;
}

/* Moves the frame to `slot` or `exposed`, with the exposure and the gain applied. */
static void expose(struct synthetic_source *source, struct synthetic_factors factors,
                   struct frame_ref *frame, uint8_t *slot)
{
    if (factors.exposure != source->factors.exposure || factors.gain != source->factors.gain)
        make_response(source, factors);
    const struct plane *plane = &source->base.ring->plane;
    const uint16_t *response = source->response;
    size_t width = (size_t)plane->width * source->depth,
           stride = source->exposed ? width : plane->stride;
    uint8_t *pixels = source->exposed ? source->exposed : slot;
    for (size_t y = 0; y < plane->height; y++) {
        const uint8_t *in = frame->planes[0].data + y * frame->planes[0].stride;
        uint8_t *out = pixels + y * stride;
        if (plane->sample_bytes == 2) {
            for (size_t x = 0; x < width; x++)
                ((uint16_t *)out)[x] = response[((const uint16_t *)in)[x]];
        } else {
            for (size_t x = 0; x < width; x++)
                out[x] = (uint8_t)response[in[x]];
        }
    }
    frame_set_plane(frame, source->base.info.colour_format, 0, pixels, stride);
}

static enum source_result acquire(struct source *base, struct slot_provider *slots,
                                  struct frame_ref *frame, struct error *err)
{
    (void)err;
    uint8_t *slot;
    if (!slots->offer(slots, frame, &slot))
        return SOURCE_END;

    struct synthetic_source *source = (struct synthetic_source *)base;
    const struct plane *canvas = &source->canvas;
    uint64_t number = source->frame++;
    size_t row = number % source->canvas_count * canvas->height +
                 window_start(number, PERIOD_Y_FRAMES, source->reach_y);
    size_t column = window_start(number, PERIOD_X_FRAMES, source->reach_x);
    frame_set_plane(frame, base->info.colour_format, base->info.shift,
                    source->canvases + row * canvas->stride +
                        column * source->depth * canvas->sample_bytes,
                    canvas->stride);
    struct synthetic_factors factors = synthetic_controls_read();
    bool is_exposed = slot && (factors.exposure != 1 || factors.gain != 1);
    base->max_held = is_exposed ? 0 : UINT32_MAX; /* The canvases never change. */
    if (is_exposed)
        expose(source, factors, frame, slot);
    return SOURCE_OK;
}

static void close_synthetic(struct source *base)
{
    struct synthetic_source *source = (struct synthetic_source *)base;
    memory_unmap(source->canvases, source->canvas_count * source->canvas.bytes);
    free(source->exposed);
    free(source);
}

static const char *pattern_name_at(size_t index)
{
    return pattern_at(index) ? pattern_at(index)->name : NULL;
}

static const struct config_key keys[] = {
    {
        .name = "pattern",
        KEY_WORD(struct synthetic_settings, pattern),
        .fallback = "beam",
        .words = {.at = pattern_name_at},
        .help =
            "A beam, a spot every 16 pixels, a line across the frame, or a red and a green LED.",
    },
};

const struct source_type source_synthetic = {
    .name = "synthetic",
    .keys = CONFIG_TABLE(keys, struct synthetic_settings),
    .slow_open_bytes = 32 * MIB,
    .inspect = inspect,
    .open = open_synthetic,
    .acquire = acquire,
    .close = close_synthetic,
    .controls = &synthetic_control_ops,
};
