#include "cpu/scalar/pixel.h"

void scalar_motion(const struct cpu_frame *frame, const struct tile *tile, const struct span *spans,
                   void *sums)
{
    struct tile_motion motion = {0};
    FOR_EACH_PIXEL (tile, spans) {
        uint32_t now = pixel_at(frame, x, span->y);
        uint32_t before = sample_at(frame->previous, frame->plane, x, span->y);
        uint32_t change = MAX(now, before) - MIN(now, before);
        motion.changed += change > tile->threshold;
        motion.sum += change;
    }
    *(struct tile_motion *)sums = motion;
}
