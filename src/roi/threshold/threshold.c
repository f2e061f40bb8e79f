#include "roi/threshold/threshold.h"

#include "roi/threshold/sums.h"

static void levels_kernel(const struct cpu_frame *frame, const struct tile *tile,
                          const struct span *spans, void *sums)
{
    struct tile_levels levels = {0};
    FOR_EACH_PIXEL (tile, spans) {
        uint32_t value = pixel_at(frame, x, span->y);
        levels.max = MAX(levels.max, value);
        if (tile->options[OPTION_IS_BORDER]) {
            levels.sum += value;
            levels.count++;
        }
    }
    *(struct tile_levels *)sums = levels;
}

cpu_kernel vector_levels;
DECLARE_CUDA_KERNEL(cuda_levels);

const struct pass levels_pass = {
    .name = "levels",
    .tile_size = SHORT_TILES,
    .sums_bytes = sizeof(struct tile_levels),
    .is_prerequisite = true,
    .scalar = levels_kernel,
    .vector = VECTOR_KERNEL(vector_levels),
    .fetches_from_list = true,
    .cuda = cuda_levels,
};

static uint64_t divide_up(uint64_t value, uint64_t divisor)
{
    return (value + divisor - 1) / divisor;
}

/* To round this up changes nothing, since only whole numbers are added before the next rounding
 * up. A border's sum is below 2^44, so the product fits. */
static uint64_t part_of_background(uint64_t sum, uint64_t count, uint64_t share)
{
    return count > 0 ? divide_up(sum * (WHOLE_SHARE - share), count) : 0;
}

static void threshold_kernel(const struct cpu_frame *frame, const struct tile *tile,
                             const struct span *spans, void *sums)
{
    (void)frame;
    (void)spans;
    uint64_t max = 0, sum = 0, count = 0;
    const struct tile_levels *end = sums;
    for (const struct tile_levels *levels = end - tile->pixel_count; levels < end; levels++) {
        max = MAX(max, levels->max);
        sum += levels->sum;
        count += levels->count;
    }
    uint64_t keys = THRESHOLD_KEYS(*tile), share = keys % (1 << SHARE_BITS);
    uint64_t scaled = share * max + (keys >> SHARE_BITS) + part_of_background(sum, count, share);
    *(struct roi_threshold *)sums =
        (struct roi_threshold){(uint16_t)divide_up(scaled, WHOLE_SHARE)};
}

DECLARE_CUDA_KERNEL(cuda_threshold);

const struct pass threshold_pass = {
    .name = "threshold",
    .tile_size = SHORT_TILES,
    .sums_bytes = sizeof(struct roi_threshold),
    .is_prerequisite = true,
    .scalar = threshold_kernel,
    .cuda = cuda_threshold,
};

static bool add_tiles(struct plan *plan, struct plan_pass *pass, const struct span_list *pixels,
                      bool is_border, struct error *err)
{
    size_t first = pass->set.tile_count;
    if (!tiling_add(&pass->set, pixels, pass->type->tile_size, err))
        return false;
    for (size_t i = first; i < pass->set.tile_count; i++) {
        pass->set.tiles[i].options[OPTION_IS_BORDER] = is_border;
        pass->set.tiles[i].sums_offset = (uint32_t)plan->sums_bytes;
        plan->sums_bytes += pass->type->sums_bytes;
    }
    return true;
}

uint32_t threshold_add(struct plan *plan, const struct plan_section *section,
                       const struct span_list *pixels, const struct span_list *border,
                       struct error *err)
{
    const struct roi_settings *settings = section->settings;
    struct plan_pass *levels = &plan->passes[PLAN_LEVELS + section->channel];
    struct plan_pass *last = &plan->passes[PLAN_THRESHOLD + section->channel];
    size_t first = levels->set.tile_count;
    /* The last tile reads no pixel, but every tile has a span. */
    struct span corner = {pixels->spans[0].x, pixels->spans[0].y, 1};
    if (!add_tiles(plan, levels, pixels, false, err) ||
        (border && !add_tiles(plan, levels, border, true, err)) ||
        !add_tiles(plan, last, &(struct span_list){&corner, 1}, false, err))
        return 0;

    struct fraction level = settings->background.level;
    uint64_t share = settings->threshold.value;
    uint64_t fixed =
        part_of_background((uint64_t)level.numerator, (uint64_t)level.denominator, share);
    uint64_t keys = fixed << SHARE_BITS | share;
    struct tile *tile = &last->set.tiles[last->set.tile_count - 1];
    tile->pixel_count = (uint32_t)(levels->set.tile_count - first);
    tile->threshold = (uint16_t)keys;
    for (size_t i = 0; i < COUNT_OF(tile->options); i++)
        tile->options[i] = (uint16_t)(keys >> 16 * (i + 1));
    return tile->sums_offset;
}
