#include "roi/pass.h"

#include "roi/measure.h"

static size_t columns_bytes(const struct tile *tile)
{
    return PADDED_SUMS(tile->width) * sizeof(uint32_t);
}

static size_t rows_bytes(const struct tile *tile)
{
    return PADDED_SUMS(tile->span_count) * sizeof(uint32_t);
}

static size_t ridge_bytes(const struct tile *tile)
{
    return tile->width * sizeof(struct ridge_column);
}

static size_t histogram_bytes(const struct tile *tile)
{
    return HISTOGRAM_SUMS(*tile) * sizeof(uint32_t);
}

static size_t pixels_bytes(const struct tile *tile)
{
    return PADDED_PIXELS(tile->pixel_count) * sizeof(uint16_t);
}

static void set_threshold(struct tile *tile, const struct roi_settings *settings)
{
    tile->threshold = (uint16_t)settings->threshold;
}

static void set_weighting(struct tile *tile, const struct roi_settings *settings)
{
    set_threshold(tile, settings);
    if (measure_is_wanted(&measure_centroid, settings))
        tile->weighting = tile->threshold == 0 ? WEIGH_ALL : WEIGH_ABOVE_THRESHOLD;
}

static void set_full_scale(struct tile *tile, const struct roi_settings *settings)
{
    tile->threshold = (uint16_t)settings->full_scale;
}

static void set_bins(struct tile *tile, const struct roi_settings *settings)
{
    tile->threshold = (uint16_t)settings->range.low;
    tile->high = (uint16_t)settings->range.high;
    tile->last_bin = (uint16_t)(settings->bins - 1);
}

static void set_motion_threshold(struct tile *tile, const struct roi_settings *settings)
{
    tile->threshold = (uint16_t)settings->motion_threshold;
}

#define MOMENTS                                                                                    \
    TILE_COLUMNS, MOMENTS_TILE_SPANS, MOMENTS_TILE_SPANS, .fixed_bytes = sizeof(struct tile_moments)
#define SHORT NARROW_TILE_COLUMNS, SHORT_TILE_SPANS, SHORT_TILE_SPANS
#define TALL NARROW_TILE_COLUMNS, TALL_TILE_SPANS, TALL_TILE_SPANS

const struct pass_type pass_types[PASS_COUNT] = {
    [PASS_CORRECT] = {SHORT, .reads_raw = true},
    [PASS_MOMENTS] = {MOMENTS, .configure = set_weighting},
    [PASS_BORDER] = {MOMENTS},
    [PASS_AREA] = {SHORT, .fixed_bytes = sizeof(struct tile_area), .configure = set_threshold},
    [PASS_SATURATION] = {SHORT, .reads_raw = true, .fixed_bytes = sizeof(struct tile_area),
                         .configure = set_full_scale},
    [PASS_PEAK] = {SHORT, .fixed_bytes = sizeof(struct tile_peak)},
    [PASS_COLUMNS] = {TILE_COLUMNS, COLUMNS_TILE_SPANS, COLUMNS_TILE_SPANS,
                      .sums_bytes = columns_bytes},
    [PASS_ROWS] = {SHORT, .sums_bytes = rows_bytes},
    [PASS_RIDGE] = {TALL, .sums_bytes = ridge_bytes, .configure = set_threshold},
    [PASS_HISTOGRAM] = {NARROW_TILE_COLUMNS, TALL_TILE_SPANS, 16 * TALL_TILE_SPANS,
                        .sums_bytes = histogram_bytes, .configure = set_bins},
    [PASS_MOTION] = {SHORT, .fixed_bytes = sizeof(struct tile_motion),
                     .configure = set_motion_threshold},
    [PASS_FOCUS] = {SHORT, .reads_neighbours = true, .fixed_bytes = sizeof(struct tile_focus)},
    [PASS_PIXELS] = {SHORT, .sums_bytes = pixels_bytes},
};

/* Each tile of a histogram has all the bins, which are cleared and merged for every frame. So it
 * takes a span for each bin if the mask is ragged, and two pixels for each if it is not. */
struct pass_type pass_type_for(enum pass pass, const struct roi_settings *settings)
{
    struct pass_type type = pass_types[pass];
    if (pass == PASS_HISTOGRAM) {
        type.max_spans = MAX(type.max_spans, MIN(settings->bins, UINT16_MAX));
        type.max_rows = MAX(type.max_rows, 2 * settings->bins / type.max_columns);
    }
    return type;
}
