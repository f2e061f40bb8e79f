#include "pipeline/overrange.h"

#include "base/log.h"

enum { FRAMES_PER_CHECK = 64, ROWS_PER_CHECK = 16 };

static uint32_t peak_of(const struct plane *plane, const struct frame_ref *frame, uint32_t y)
{
    uint16_t words[PLANE_MAX_SIDE];
    uint8_t *row = (uint8_t *)words;
    frame_unpack_run(frame, 0, y, plane->width, row);
    uint16_t peak = 0;
    for (size_t x = 0; x < plane->width; x++) {
        uint16_t value = plane->sample_bytes == 2 ? words[x] : row[x];
        peak = MAX(peak, value);
    }
    return peak;
}

static void check_frame(const struct ring *ring, uint64_t frame, void *argument)
{
    struct overrange *overrange = argument;
    const struct source_info *info = overrange->info;
    const struct plane *plane = &info->plane;

    /* Each check takes other rows, so that in the end all are seen. */
    size_t spacing = (plane->height + ROWS_PER_CHECK - 1) / ROWS_PER_CHECK;
    uint32_t peak = 0;
    for (size_t y = frame / FRAMES_PER_CHECK % spacing; y < plane->height; y += spacing) {
        uint32_t row_peak = peak_of(plane, ring_frame(ring, frame), (uint32_t)y);
        peak = MAX(peak, row_peak);
    }
    if (peak <= info->full_scale)
        return;

    overrange->has_warned = true;
    if (plane->sample_bytes == 1)
        log_warning("a value of %u is above source.full_scale, %u", peak, info->full_scale);
    else
        log_warning("a value of %u is above the full scale of %u: source.shift (%u) is probably "
                    "too small, or else source.full_scale is",
                    peak, info->full_scale, info->shift);
}

void overrange_check(struct overrange *overrange, struct ring_reader *reader, uint64_t measured)
{
    const struct source_info *info = overrange->info;
    uint32_t highest =
        info->plane.sample_bytes == 2 ? (uint32_t)UINT16_MAX >> info->shift : UINT8_MAX;
    if (info->full_scale >= highest)
        return;
    for (; overrange->next_frame < measured && !overrange->has_warned;
         overrange->next_frame += FRAMES_PER_CHECK) {
        if (!ring_frame(reader->ring, overrange->next_frame)->is_uncached)
            check_frame(reader->ring, overrange->next_frame, overrange);
        else if (!reader->is_busy)
            ring_reader_start(reader, overrange->next_frame, check_frame, overrange);
    }
}
