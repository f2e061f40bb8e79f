#include "http/render.h"

#include <inttypes.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <jpeglib.h>

#include "base/memory.h"

enum { MOST_SIDE = 1280, JPEG_QUALITY = 80, PGM_HEADER_BYTES = 128, VALUES = UINT16_MAX + 1 };

struct thumbnail {
    struct plane plane; /* The frame's. */
    const char *mosaic; /* The `order` of a Bayer format, or NULL. */
    uint32_t factor, width, height;
    uint32_t depth, most_depth; /* The values of a pixel: 3 in colour, and otherwise 1. */
    uint32_t counts[VALUES];
    uint8_t levels[VALUES];
    uint16_t values[];
};

uint32_t render_value(const struct plane *plane, const uint8_t *pixels, size_t x, size_t y)
{
    const uint8_t *row = pixels + y * plane->stride;
    return plane->sample_bytes == 2 ? ((const uint16_t *)row)[x] : row[x];
}

struct thumbnail *thumbnail_create(const struct plane *plane,
                                   const struct pixel_format *colour_format, struct error *err)
{
    uint32_t factor = (MAX(plane->width, plane->height) + MOST_SIDE - 1) / MOST_SIDE;
    uint32_t width = (plane->width + factor - 1) / factor,
             height = (plane->height + factor - 1) / factor;
    uint32_t depth = colour_format->model == MODEL_GRAY ? 1 : 3;
    struct thumbnail *thumbnail =
        memory_new(1, sizeof *thumbnail + (size_t)width * height * depth * sizeof(uint16_t),
                   "the preview", err);
    if (!thumbnail)
        return NULL;
    thumbnail->plane = *plane;
    if (colour_format->model == MODEL_BAYER && MIN(plane->width, plane->height) > 1)
        thumbnail->mosaic = colour_format->order;
    thumbnail->most_depth = depth;
    thumbnail->factor = factor;
    thumbnail->width = width;
    thumbnail->height = height;
    return thumbnail;
}

void thumbnail_destroy(struct thumbnail *thumbnail)
{
    free(thumbnail);
}

static uint16_t mean_of_block(const struct thumbnail *thumbnail, const uint8_t *pixels,
                              uint32_t left, uint32_t top)
{
    const struct plane *plane = &thumbnail->plane;
    uint32_t right = MIN(left + thumbnail->factor, plane->width),
             bottom = MIN(top + thumbnail->factor, plane->height);
    uint32_t sum = 0, count = (right - left) * (bottom - top);
    for (uint32_t y = top; y < bottom; y++) {
        for (uint32_t x = left; x < right; x++)
            sum += render_value(plane, pixels, x, y);
    }
    return (uint16_t)((sum + count / 2) / MAX(count, 1));
}

/* The block is widened to whole cells of the mosaic, so that it has all three colours. */
static void demosaic_block(const struct thumbnail *thumbnail, const uint8_t *pixels, uint32_t left,
                           uint32_t top, uint16_t *rgb)
{
    const struct plane *plane = &thumbnail->plane;
    uint32_t right = MIN((left + thumbnail->factor + 1) / 2 * 2, plane->width);
    uint32_t bottom = MIN((top + thumbnail->factor + 1) / 2 * 2, plane->height);
    uint32_t sums[3] = {0}, counts[3] = {0};
    for (uint32_t y = MIN(top / 2 * 2, bottom - 2); y < bottom; y++) {
        for (uint32_t x = MIN(left / 2 * 2, right - 2); x < right; x++) {
            char letter = thumbnail->mosaic[y % 2 * 2 + x % 2];
            size_t colour = letter == 'R' ? 0 : letter == 'G' ? 1 : 2;
            sums[colour] += render_value(plane, pixels, x, y);
            counts[colour]++;
        }
    }
    for (size_t i = 0; i < 3; i++)
        rgb[i] = (uint16_t)((sums[i] + counts[i] / 2) / MAX(counts[i], 1));
}

static void shrink_plane(struct thumbnail *thumbnail, const uint8_t *pixels, uint16_t *out)
{
    const struct plane plane = thumbnail->plane;
    uint32_t factor = thumbnail->factor, width = thumbnail->width, depth = thumbnail->depth;
    for (uint32_t y = 0; y < thumbnail->height; y++) {
        for (uint32_t x = 0; x < width; x++, out += depth) {
            if (thumbnail->mosaic)
                demosaic_block(thumbnail, pixels, x * factor, y * factor, out);
            else
                *out = factor == 1 ? (uint16_t)render_value(&plane, pixels, x, y)
                                   : mean_of_block(thumbnail, pixels, x * factor, y * factor);
        }
    }
}

void thumbnail_downscale(struct thumbnail *thumbnail, const uint8_t *pixels, const uint8_t *colours)
{
    thumbnail->depth = colours || thumbnail->mosaic ? 3 : 1;
    for (size_t i = 0; i < (colours ? 3 : 1); i++)
        shrink_plane(thumbnail, colours ? colours + i * thumbnail->plane.bytes : pixels,
                     thumbnail->values + i);
}

struct contrast thumbnail_contrast(struct thumbnail *thumbnail)
{
    size_t count = (size_t)thumbnail->width * thumbnail->height * thumbnail->depth;
    memset(thumbnail->counts, 0, sizeof thumbnail->counts);
    for (size_t i = 0; i < count; i++)
        thumbnail->counts[thumbnail->values[i]]++;

    uint32_t low = 0, high = UINT16_MAX;
    for (size_t seen = 0; (seen += thumbnail->counts[low]) <= count / 200;)
        low++;
    for (size_t seen = 0; (seen += thumbnail->counts[high]) <= count / 10000;)
        high--;
    /* An even picture is black if it is 0, and otherwise white. */
    return high > low ? (struct contrast){low, high} : (struct contrast){0, MAX(high, 1)};
}

size_t thumbnail_most_bytes(const struct thumbnail *thumbnail)
{
    return round_up(thumbnail->width, 8) * round_up(thumbnail->height, 8) * 2 *
               thumbnail->most_depth +
           4 * KIB;
}

struct jpeg_escape {
    struct jpeg_error_mgr manager;
    jmp_buf place;
};

static void escape(j_common_ptr jpeg)
{
    longjmp(((struct jpeg_escape *)jpeg->err)->place, 1);
}

static void ignore_destination(j_compress_ptr jpeg)
{
    (void)jpeg;
}

static boolean refuse_more(j_compress_ptr jpeg)
{
    escape((j_common_ptr)jpeg);
    return FALSE;
}

static void compress(const struct thumbnail *thumbnail, struct jpeg_compress_struct *jpeg)
{
    jpeg->image_width = thumbnail->width;
    jpeg->image_height = thumbnail->height;
    jpeg->input_components = (int)thumbnail->depth;
    jpeg->in_color_space = thumbnail->depth == 3 ? JCS_RGB : JCS_GRAYSCALE;
    jpeg_set_defaults(jpeg);
    jpeg_set_quality(jpeg, JPEG_QUALITY, TRUE);
    jpeg_start_compress(jpeg, TRUE);
    const uint16_t *values = thumbnail->values;
    for (size_t y = 0, width = (size_t)thumbnail->width * thumbnail->depth; y < thumbnail->height;
         y++, values += width) {
        JSAMPLE row[3 * MOST_SIDE];
        for (size_t x = 0; x < width; x++)
            row[x] = thumbnail->levels[values[x]];
        jpeg_write_scanlines(jpeg, &(JSAMPROW){row}, 1);
    }
    jpeg_finish_compress(jpeg);
}

size_t thumbnail_encode(struct thumbnail *thumbnail, struct contrast contrast, uint8_t *out)
{
    uint32_t span = contrast.high - contrast.low;
    memset(thumbnail->levels, 0, contrast.low);
    memset(thumbnail->levels + contrast.high, UINT8_MAX, VALUES - contrast.high);
    for (uint32_t step = 0; step < span; step++)
        thumbnail->levels[contrast.low + step] = (uint8_t)((step * UINT8_MAX + span / 2) / span);

    struct jpeg_escape errors;
    struct jpeg_destination_mgr destination = {out, thumbnail_most_bytes(thumbnail),
                                               ignore_destination, refuse_more, ignore_destination};
    struct jpeg_compress_struct jpeg = {.err = jpeg_std_error(&errors.manager)};
    errors.manager.error_exit = escape;
    if (setjmp(errors.place)) {
        jpeg_destroy_compress(&jpeg);
        return 0;
    }
    jpeg_create_compress(&jpeg);
    jpeg.dest = &destination;
    compress(thumbnail, &jpeg);
    jpeg_destroy_compress(&jpeg);
    return (size_t)(destination.next_output_byte - out);
}

void render_add(const struct plane *plane, const uint8_t *pixels, uint32_t *sums)
{
    const struct plane own = *plane;
    for (size_t y = 0; y < own.height; y++) {
        for (size_t x = 0; x < own.width; x++)
            *sums++ += render_value(&own, pixels, x, y);
    }
}

static uint32_t exposed_value(const struct plane *plane, const struct pgm_input *input, size_t x,
                              size_t y)
{
    if (!input->sums)
        return render_value(plane, input->pixels, x, y);
    return (input->sums[y * plane->width + x] + input->count / 2) / input->count;
}

size_t render_pgm_most_bytes(const struct plane *plane)
{
    return PGM_HEADER_BYTES + (size_t)plane->width * plane->height * 2;
}

size_t render_pgm(const struct plane *plane, uint32_t full_scale, const struct pgm_input *input,
                  uint8_t *out)
{
    uint32_t maxval = full_scale;
    for (size_t y = 0; y < plane->height; y++) {
        for (size_t x = 0; x < plane->width; x++) {
            uint32_t value = exposed_value(plane, input, x, y);
            maxval = MAX(maxval, value);
        }
    }

    uint8_t *at = out + snprintf((char *)out, PGM_HEADER_BYTES,
                                 "P5\n# roicast seq=%" PRIu64 " frames=%u\n%u %u\n%u\n", input->seq,
                                 input->count, plane->width, plane->height, maxval);
    for (size_t y = 0; y < plane->height; y++) {
        for (size_t x = 0; x < plane->width; x++) {
            uint32_t value = exposed_value(plane, input, x, y);
            if (maxval > UINT8_MAX)
                *at++ = (uint8_t)(value >> 8);
            *at++ = (uint8_t)value;
        }
    }
    return (size_t)(at - out);
}
