#include "cpu/scalar/pixel.h"

void scalar_columns(const struct cpu_frame *frame, const struct tile *tile,
                    const struct span *spans, void *sums)
{
    uint32_t *columns = memset(sums, 0, PADDED_SUMS(tile->width) * sizeof *columns);
    FOR_EACH_PIXEL (tile, spans)
        columns[x - tile->x] += pixel_at(frame, x, span->y);
}
