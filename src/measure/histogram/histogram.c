/* histogram: how many pixels fall into each bin. It gains nothing from a vector kernel. */
#include "measure/histogram/sums.h"
#include "measure/reading.h"

struct settings {
    uint32_t bins;
};

static const struct config_key keys[] = {
    {
        .name = "bins",
        KEY_WHOLE(struct settings, bins),
        .fallback = "256",
        .min = 1,
        .max = UINT16_MAX + 1,
        .help = "The number of the histogram's bins.",
    },
};

static uint32_t bins_of(const void *own)
{
    return ((const struct settings *)own)->bins;
}

static void configure(struct tile *tile, const struct roi_settings *roi, const void *own)
{
    tile->options[OPTION_LOW] = (uint16_t)roi->range.low;
    tile->options[OPTION_HIGH] = (uint16_t)roi->range.high;
    tile->options[OPTION_LAST_BIN] = (uint16_t)(bins_of(own) - 1);
}

/* Each tile has all the bins, which are cleared and merged for every frame. So a tile takes a span
 * for each bin if the mask is ragged, and two pixels for each if it is not. */
static void resize(struct tile_size *size, const void *own)
{
    size->spans = MAX(size->spans, MIN(bins_of(own), UINT16_MAX));
    size->rows = MAX(size->rows, 2 * bins_of(own) / size->columns);
}

static void scalar_kernel(const struct cpu_frame *frame, const struct tile *tile,
                          const struct span *spans, void *sums)
{
    uint32_t *counts = memset(sums, 0, HISTOGRAM_SUMS(*tile) * sizeof *counts);
    uint32_t low = tile->options[OPTION_LOW], high = tile->options[OPTION_HIGH];
    uint32_t bins = tile->options[OPTION_LAST_BIN] + 1U;
    /* Dividing by multiplying is exact here: its error is below 2^-16, the smallest remainder. */
    uint64_t factor = (((uint64_t)bins << 32) + high - low) / (high - low + 1);
    FOR_EACH_PIXEL (tile, spans) {
        uint32_t value = pixel_at(frame, x, span->y);
        counts[value < low ? 0 : value > high ? bins + 1 : 1 + ((value - low) * factor >> 32)]++;
    }
}

static size_t count_sums_bytes(const struct tile *tile)
{
    return HISTOGRAM_SUMS(*tile) * sizeof(uint32_t);
}

static bool needs_block(const struct tile *tile)
{
    return HISTOGRAM_SUMS(*tile) > WARP_HISTOGRAM_SUMS;
}

DECLARE_CUDA_KERNEL(cuda_histogram);

static const struct pass pass = {
    .name = "histogram",
    .tile_size = {NARROW_TILE_COLUMNS, TALL_TILE_SPANS, 16 * TALL_TILE_SPANS},
    .count_sums_bytes = count_sums_bytes,
    .scalar = scalar_kernel,
    .cuda = cuda_histogram,
    .takes_blocks = true,
    .needs_block = needs_block,
};

static const struct wire_field fields[] = {
    {"histogram", FIELD_INTEGER, {1}}, {"below", FIELD_INTEGER}, {"above", FIELD_INTEGER}};

static size_t adapt_fields(struct wire_field *copy, const struct roi_settings *roi, const void *own)
{
    (void)roi;
    copy[0].shape[0] = bins_of(own);
    return COUNT_OF(fields);
}

static void derive(const struct reading *reading, void *out)
{
    size_t bins = bins_of(reading->measurement->settings);
    int64_t *counts = memset(out, 0, (bins + 2) * sizeof *counts);
    FOR_EACH_TILE (part, reading, 0) {
        const uint32_t *tile = part.sums;
        for (size_t bin = 0; bin < bins; bin++)
            counts[bin] += tile[bin + 1];
        counts[bins] += tile[0];
        counts[bins + 1] += tile[bins + 1];
    }
}

const struct measure measure_histogram = {
    .name = "histogram",
    .keys = CONFIG_TABLE(keys, struct settings),
    .shared_keys = "range",
    .passes = {{&pass, .configure = configure, .resize = resize}},
    .fields = fields,
    .field_count = COUNT_OF(fields),
    .adapt_fields = adapt_fields,
    .derive = derive,
};
