#include "roi/correction/correction.h"

#include <math.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/memory.h"
#include "imageio/picture.h"

enum { UNIT_GAIN = 65536 };

static const struct config_key keys[] = {
    {
        .name = "dark",
        KEY_TEXT(struct correction_settings, dark),
        .is_input_path = true,
        .help = "A picture of the frame's size, taken in the dark. It is subtracted.",
    },
    {
        .name = "flat",
        KEY_TEXT(struct correction_settings, flat),
        .is_input_path = true,
        .help =
            "A picture of the frame's size, taken in even light. It evens out the pixels' gains.",
    },
    {
        .name = "bad_pixels",
        KEY_TEXT(struct correction_settings, bad_pixels),
        .is_input_path = true,
        .help = "A picture of the frame's size. Pixels that are not 0 in it belong to no ROI.",
    },
    {
        .name = "pedestal",
        KEY_WHOLE(struct correction_settings, pedestal),
        .fallback = "0",
        .max = UINT16_MAX,
        .help = "Added last, so that noise below the dark level is not clipped.",
    },
};

const struct config_kind correction_config_kind = {
    .name = "correction",
    .keys = keys,
    .key_count = COUNT_OF(keys),
};

static void scalar_kernel(const struct cpu_frame *frame, const struct tile *tile,
                          const struct span *spans, void *sums)
{
    (void)sums;
    const struct correction_maps *maps = &frame->maps;
    FOR_EACH_PIXEL (tile, spans) {
        size_t at = (size_t)span->y * maps->pitch + x;
        int64_t above_dark = pixel_at(frame, x, span->y) - maps->dark[at];
        int64_t value = ((above_dark * maps->gain[at] + 32768) >> 16) + maps->pedestal;
        frame->corrected[at] = (uint16_t)MIN(MAX(value, 0), UINT16_MAX);
    }
}

DECLARE_CUDA_KERNEL(cuda_correct);

const struct pass correction_pass = {
    .name = "correct",
    .tile_size = SHORT_TILES,
    .reads_raw = true,
    .is_prerequisite = true,
    .scalar = scalar_kernel,
    .vector = VECTOR_KERNEL(vector_correct),
    .cuda = cuda_correct,
};

/* One that is not given has no values. */
struct pictures {
    struct picture dark, flat, bad;
};

static bool load_one(const struct correction_settings *settings, const char *key, const char *path,
                     enum image_use use, const struct plane *frame, struct picture *picture,
                     struct error *err)
{
    return !path || picture_load(use, path, frame, settings->value_range, picture, err) ||
           config_blame(err, settings->section, key);
}

static bool load_pictures(const struct correction_settings *settings, const struct plane *frame,
                          struct pictures *pictures, struct error *err)
{
    *pictures = (struct pictures){0};
    return load_one(settings, "dark", settings->dark, IMAGE_FOR_VALUES, frame, &pictures->dark,
                    err) &&
           load_one(settings, "flat", settings->flat, IMAGE_AS_FLAT, frame, &pictures->flat, err) &&
           load_one(settings, "bad_pixels", settings->bad_pixels, IMAGE_AS_BAD_PIXELS, frame,
                    &pictures->bad, err);
}

static void free_pictures(struct pictures *pictures)
{
    picture_free(&pictures->dark);
    picture_free(&pictures->flat);
    picture_free(&pictures->bad);
}

static bool check_one(const struct correction_settings *settings, const char *key, const char *path,
                      struct error *err)
{
    return !path || picture_check(IMAGE_FOR_VALUES, path, err) ||
           config_blame(err, settings->section, key);
}

bool correction_settings_read(const struct config_section *section, struct sample_range value_range,
                              struct correction_settings *settings, struct error *err)
{
    *settings = (struct correction_settings){.section = section, .value_range = value_range};
    if (!config_bind(section, settings, err))
        return false;
    /* So that a bad file is found without a camera. */
    return check_one(settings, "dark", settings->dark, err) &&
           check_one(settings, "flat", settings->flat, err) &&
           check_one(settings, "bad_pixels", settings->bad_pixels, err);
}

bool correction_allocate(struct correction *correction, const struct plane *frame,
                         struct error *err)
{
    correction->plane = plane_make(frame->width, frame->height, sizeof(uint16_t));
    size_t count = correction->plane.bytes / sizeof(uint16_t);
    correction->dark = memory_new(count, sizeof *correction->dark, "the dark map", err);
    correction->gain = memory_new(count, sizeof *correction->gain, "the gain map", err);
    return correction->dark && correction->gain;
}

static uint16_t value_of(const struct picture *picture, size_t pixel)
{
    return picture->values ? picture->values[pixel] : 0;
}

/* What even light adds to a pixel. Without a flat, all are alike. */
static int64_t response_of(const struct pictures *pictures, size_t pixel)
{
    const struct picture *flat = &pictures->flat;
    return flat->values
               ? flat->values[pixel] - llround(flat->scale * value_of(&pictures->dark, pixel))
               : 1;
}

/* Of the good pixels. */
struct responses {
    int64_t sum, count;
};

static struct responses find_bad(const struct pictures *pictures, size_t pixel_count,
                                 uint8_t *is_bad)
{
    struct responses good = {0};
    for (size_t pixel = 0; pixel < pixel_count; pixel++) {
        int64_t response = response_of(pictures, pixel);
        is_bad[pixel] = value_of(&pictures->bad, pixel) != 0 || response <= 0;
        good.sum += is_bad[pixel] ? 0 : response;
        good.count += !is_bad[pixel];
    }
    return good;
}

static void fill_maps(const struct pictures *pictures, struct responses good,
                      struct correction *correction)
{
    const struct plane *plane = &correction->plane;
    for (size_t y = 0, pixel = 0; y < plane->height; y++) {
        for (size_t x = 0, at = y * plane->stride / 2; x < plane->width; x++, pixel++, at++) {
            int64_t divisor = good.count * response_of(pictures, pixel);
            correction->dark[at] = value_of(&pictures->dark, pixel);
            correction->gain[at] =
                correction->is_bad[pixel]
                    ? UNIT_GAIN
                    : (uint32_t)((2 * good.sum * UNIT_GAIN + divisor) / (2 * divisor));
        }
    }
}

static bool make_maps(const struct correction_settings *settings, const struct pictures *pictures,
                      const struct plane *frame, struct correction *correction, struct error *err)
{
    size_t pixel_count = (size_t)frame->width * frame->height;
    correction->is_bad = memory_new(pixel_count, 1, "the bad pixels", err);
    if (!correction->is_bad)
        return false;
    struct responses good = find_bad(pictures, pixel_count, correction->is_bad);
    if (good.count == 0)
        return config_fail(err, settings->section, NULL,
                           "no pixel is good: each is marked in bad_pixels, or no brighter in flat "
                           "than in dark");
    if ((size_t)good.count < pixel_count)
        log_info("correction: %zu bad pixels belong to no ROI", pixel_count - (size_t)good.count);

    if (!settings->dark && !settings->flat && settings->pedestal == 0)
        return true;
    if (!correction_allocate(correction, frame, err))
        return false;
    fill_maps(pictures, good, correction);
    return true;
}

static void check_dark(const struct correction_settings *settings, const struct picture *dark,
                       uint32_t full_scale)
{
    size_t count = (size_t)dark->width * dark->height, above = 0;
    for (size_t pixel = 0; pixel < count; pixel++)
        above += dark->values[pixel] > full_scale;
    if (above > 0)
        config_warn(settings->section, "dark",
                    "%zu of its pixels are above the frames' full scale of %u; it "
                    "must hold values as the frames do, after source.shift",
                    above, full_scale);
}

bool correction_load(const struct correction_settings *settings, const struct plane *frame,
                     uint32_t full_scale, struct correction *correction, struct error *err)
{
    *correction = (struct correction){.pedestal = settings->pedestal};
    if (!settings->dark && !settings->flat && !settings->bad_pixels && settings->pedestal == 0)
        return true;
    struct pictures pictures;
    bool is_made = load_pictures(settings, frame, &pictures, err) &&
                   make_maps(settings, &pictures, frame, correction, err);
    if (is_made)
        check_dark(settings, &pictures.dark, full_scale);
    free_pictures(&pictures);
    return is_made;
}

void correction_free(struct correction *correction)
{
    free(correction->dark);
    free(correction->gain);
    free(correction->is_bad);
    *correction = (struct correction){0};
}

struct correction_maps correction_maps(const struct correction *correction)
{
    return (struct correction_maps){correction->dark, correction->gain,
                                    correction->plane.stride / 2, correction->pedestal};
}
