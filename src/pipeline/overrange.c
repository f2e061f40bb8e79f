#include "pipeline/overrange.h"

#include <byteswap.h>
#include <stdlib.h>

#include "base/log.h"

enum {
    FRAMES_PER_CHECK = 64,
    ROWS_PER_CHECK = 16,
    /* With fewer values, or fewer bits that vary, a pattern may be chance or a test picture's. */
    LEAST_VALUES = 64,
    LEAST_USED_BITS = 6,
    /* Neighbours differ by about 256 / 2^(bits - 8) times as much in the wrong byte order. */
    LEAST_ROUGHNESS_RATIO = 8,
};

/* The values as they are, and with their two bytes swapped. */
struct findings {
    uint32_t count, used_bits;
    uint32_t peak, swapped_peak;
    uint64_t roughness, swapped_roughness;
};

static void add_row(const struct plane *plane, const struct frame_ref *frame, uint32_t y,
                    bool weighs_roughness, struct findings *found)
{
    uint16_t words[PLANE_MAX_SIDE];
    uint8_t *row = (uint8_t *)words;
    frame_unpack_run(frame, 0, y, plane->width, row);
    uint16_t peak = 0, used_bits = 0;
    for (size_t x = 0; x < plane->width; x++) {
        uint16_t value = plane->sample_bytes == 2 ? words[x] : row[x];
        peak = MAX(peak, value);
        used_bits |= value;
    }
    found->peak = MAX(found->peak, peak);
    found->used_bits |= used_bits;
    found->count += plane->width;

    for (size_t x = 0; weighs_roughness && x < plane->width; x++) {
        uint16_t before = words[x - (x > 0)];
        found->swapped_peak = MAX(found->swapped_peak, bswap_16(words[x]));
        found->roughness += (uint32_t)abs(words[x] - before);
        found->swapped_roughness += (uint32_t)abs(bswap_16(words[x]) - bswap_16(before));
    }
}

/* Each check takes other rows, so that in the end all are seen. */
static struct findings survey(const struct ring *ring, uint64_t frame, const struct plane *plane,
                              bool weighs_roughness)
{
    struct findings found = {0};
    size_t spacing = (plane->height + ROWS_PER_CHECK - 1) / ROWS_PER_CHECK;
    for (size_t y = frame / FRAMES_PER_CHECK % spacing; y < plane->height; y += spacing) {
        add_row(plane, ring_frame(ring, frame), (uint32_t)y, weighs_roughness, &found);
        if (y == 0 && spacing > 1)
            found.used_bits = 0; /* Some cameras put counters in the first pixels. */
    }
    return found;
}

static bool may_be_swapped(const struct source_info *info)
{
    return info->shift == 0 && (info->format->packing == PACKING_WORDS ||
                                info->format->packing == PACKING_SWAPPED_WORDS);
}

static void warn_of_byte_order(const char *sign)
{
    log_warning("the byte order seems wrong: with their two bytes swapped, the values %s. A 16-bit "
                "PGM must have the high byte first; raw frames are Y16 or Y16_BE",
                sign);
}

static void warn_of_peak(const struct source_info *info, struct findings found)
{
    bool is_swapped = may_be_swapped(info) && found.swapped_peak <= info->full_scale;
    if (info->plane.sample_bytes == 1)
        log_warning("a value of %u is above source.full_scale, %u", found.peak, info->full_scale);
    else if (is_swapped && (found.used_bits & UINT8_MAX) != 0)
        warn_of_byte_order("fit the full scale, which they now exceed");
    else
        log_warning("a value of %u is above the full scale of %u: source.shift (%u) is probably "
                    "too small, or else source.full_scale is%s",
                    found.peak, info->full_scale, info->shift,
                    is_swapped ? "; or the byte order is wrong" : "");
}

/* For 16-bit samples that may take any value. Returns false if these values show nothing yet. */
static bool evaluate_layout(const struct source_info *info, struct findings found)
{
    if (found.used_bits == 0)
        return false;
    uint32_t unused = (uint32_t)__builtin_ctz(found.used_bits);
    uint32_t top = info->full_scale >> unused << unused;
    if (unused < 2) {
        if (found.count >= LEAST_VALUES && may_be_swapped(info) &&
            found.roughness > LEAST_ROUGHNESS_RATIO * found.swapped_roughness)
            warn_of_byte_order("make a much smoother picture");
        return true;
    }
    bool is_telling =
        unused <= 8 &&
        (found.peak == top ||
         (found.count >= LEAST_VALUES && __builtin_popcount(found.used_bits) >= LEAST_USED_BITS));
    if (is_telling)
        log_line(found.peak == top ? LOG_LEVEL_WARNING : LOG_LEVEL_INFO,
                 "the lowest %u bits of the values are 0, so none reaches the full scale of %u. To "
                 "count saturated pixels, set source.shift = %u or source.full_scale = %u",
                 unused, info->full_scale, info->shift + unused, top);
    return is_telling;
}

static bool can_exceed(const struct source_info *info)
{
    return info->full_scale <
           (info->plane.sample_bytes == 2 ? (uint32_t)UINT16_MAX >> info->shift : UINT8_MAX);
}

static void check_frame(const struct ring *ring, uint64_t frame, void *argument)
{
    struct overrange *overrange = argument;
    const struct source_info *info = overrange->info;
    struct findings found = survey(ring, frame, &info->plane, !can_exceed(info));
    if (!can_exceed(info)) {
        overrange->is_done = evaluate_layout(info, found);
    } else if (found.peak > info->full_scale) {
        overrange->is_done = true;
        warn_of_peak(info, survey(ring, frame, &info->plane, may_be_swapped(info)));
    }
}

void overrange_check(struct overrange *overrange, struct ring_reader *reader, uint64_t measured)
{
    const struct source_info *info = overrange->info;
    if (info->plane.sample_bytes == 1 && !can_exceed(info))
        return;
    for (; overrange->next_frame < measured && !overrange->is_done;
         overrange->next_frame += FRAMES_PER_CHECK) {
        if (!ring_frame(reader->ring, overrange->next_frame)->is_uncached)
            check_frame(reader->ring, overrange->next_frame, overrange);
        else if (!reader->is_busy)
            ring_reader_start(reader, overrange->next_frame, check_frame, overrange);
    }
}
