#include <string.h>

#include "cpu/scalar/pixel.h"

void scalar_columns(const uint8_t *pixels, const struct plane *plane, const struct tile *tile,
                    const struct span *spans, void *sums)
{
    uint32_t *columns = sums;
    memset(columns, 0, COLUMN_SUMS_COUNT(tile->width) * sizeof *columns);

    for (const struct span *span = spans; span < spans + tile->span_count; span++) {
        for (size_t x = span->x; x < (size_t)span->x + span->length; x++)
            columns[x - tile->x] += pixel_at(pixels, plane, x, span->y);
    }
}
