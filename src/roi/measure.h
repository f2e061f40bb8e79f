/* Measurements: from the exact sums of an ROI's tiles to its fields. This code serves every back
 * end, which is why they all give the same bytes. Each measurement is a file in measures/ and a row
 * in measure.c; docs/measurements.md defines the fields. */
#pragma once

#include <math.h>

#include "base/thread_pool.h"
#include "roi/pass.h"
#include "roi/plan.h"

enum { MEASURE_MOST_FIELDS = 64 }; /* Of all the measurements together. */

/* A weight reaches 2^44 and a coordinate 2^14, so second moments pass 64 bits. */
__extension__ typedef __int128 wide_int;

/* With coordinates counted from the corner of the ROI's box. */
struct moments {
    int64_t w, wx, wy;
    wide_int wxx, wyy, wxy;
};

/* One ROI in one frame. What several measurements share is merged already. */
struct reading {
    const struct plan *plan;
    const struct plan_roi *roi;
    const uint8_t *sums;
    bool has_previous; /* The frame before it was the one that the kernels compared it with. */

    int64_t sum, squares, min, max, area; /* From PASS_MOMENTS, and so is the next. */
    struct moments moments;
    const uint32_t *column_sums; /* From PASS_COLUMNS. */
    struct fraction background;
};

struct measure {
    const char *name;
    const char *keys;                   /* The [roi] keys that change it, space-separated. */
    uint32_t passes, background_passes; /* PASS_BITs: always, and with a background too. */
    const struct wire_field *fields;
    size_t field_count, background_field_count; /* The last so many only come with one. */
    /* Writes the fields in order, each aligned to 8 bytes. An array that follows the ROI's size
     * must be the last. Real-time. */
    void (*derive)(const struct reading *reading, void *out);
};

extern const struct measure measure_stats, measure_centroid, measure_peak, measure_profile_x,
    measure_profile_y, measure_rgba_line, measure_ridge, measure_histogram, measure_motion,
    measure_focus, measure_pixels;

/* The table, in the order of the fields in a record, to its end at NULL. */
const struct measure *measure_at(size_t index);

/* For an ROI's `measures`. */
uint32_t measure_bit(const struct measure *measure);
uint32_t measure_all_bits(void);

bool measure_is_wanted(const struct measure *measure, const struct roi_settings *settings);
size_t measure_field_count(const struct measure *measure, const struct roi_settings *settings);
uint32_t measure_passes(const struct roi_settings *settings);

/* One frame's sums, and the record whose fields they become. Its header is left as it is. */
struct summed_frame {
    const uint8_t *sums;
    bool has_previous;
    struct record_header *record;
};

/* Real-time. `pool` may be NULL. */
void measure_frames(const struct plan *plan, const struct summed_frame *frames, size_t count,
                    struct thread_pool *pool);

/* For the measurements: one of the ROI's tiles, and where it lies in the box. */
struct tile_reading {
    const struct tile *tile; /* NULL past the last. */
    const struct span *spans;
    const void *sums;
    int64_t dx, dy;
};

static inline struct tile_reading tile_at(const struct reading *reading, enum pass pass,
                                          uint32_t index)
{
    const struct plan_roi *roi = reading->roi;
    const struct tile_set *set = &reading->plan->passes[pass];
    if (index == roi->tiles[pass].count)
        return (struct tile_reading){0};
    const struct tile *tile = &set->tiles[roi->tiles[pass].first + index];
    return (struct tile_reading){tile, set->spans + tile->first_span,
                                 reading->sums + tile->sums_offset, tile->x - roi->box.x,
                                 tile->y - roi->box.y};
}

/* Adds a tile's moments, moved from its corner to the box's. With w below 2^31 and the offsets
 * below 2^14, each tile's terms fit in 64 bits. */
static inline void moments_add(struct moments *total, struct tile_moments tile, int64_t dx,
                               int64_t dy)
{
    int64_t w = tile.w, wx = (int64_t)tile.wx, wy = (int64_t)tile.wy;
    total->w += w;
    total->wx += wx + dx * w;
    total->wy += wy + dy * w;
    total->wxx += (int64_t)tile.wxx + dx * (2 * wx + dx * w);
    total->wyy += (int64_t)tile.wyy + dy * (2 * wy + dy * w);
    total->wxy += (int64_t)tile.wxy + dx * wy + dy * (wx + dx * w);
}

static inline bool has_background(const struct reading *reading)
{
    return reading->background.numerator != 0 || reading->background.denominator != 1;
}

/* A sum of values less that of the background under them, times the background's denominator. */
static inline wide_int less_background(const struct reading *reading, wide_int of_values,
                                       wide_int of_ones)
{
    struct fraction level = reading->background;
    if (!has_background(reading))
        return of_values;
    return of_values * level.denominator - of_ones * level.numerator;
}

static inline double wide_to_double(wide_int value)
{
    /* The same result either way, but the general conversion is a slow library call. */
    return value == (int64_t)value ? (double)(int64_t)value : (double)value;
}

/* The variance times count^2. In integers, since subtracting two doubles would cancel digits. */
static inline double spread_of(wide_int squares, int64_t sum, int64_t count)
{
    return wide_to_double(squares * count - (wide_int)sum * sum);
}
