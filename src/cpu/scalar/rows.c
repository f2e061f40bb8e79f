#include "cpu/scalar/pixel.h"

void scalar_rows(const struct cpu_frame *frame, const struct tile *tile, const struct span *spans,
                 void *sums)
{
    uint32_t *rows = memset(sums, 0, PADDED_SUMS(tile->span_count) * sizeof *rows);
    FOR_EACH_PIXEL (tile, spans)
        rows[span - spans] += pixel_at(frame, x, span->y);
}
