#include "roi/vector.h"
#include "roi/correction/correction.h"

/* In 32 bits: the distance from the dark level is scaled by the gain's two halves apart. Below that
 * level, rounding half up moves the distance down. */
SPECIALISED longs correct_half(longs distance, longs is_below, longs gain, uint32_t pedestal)
{
    longs top = (longs){0} + UINT16_MAX;
    longs scaled = longs_min(distance * (gain >> 16), top) +
                   ((distance * (gain & UINT16_MAX) + 32768 + is_below) >> 16);
    longs lowered = pedestal - longs_min(scaled, (longs){0} + pedestal);
    return (lowered & is_below) | (longs_min(scaled + pedestal, top) & ~is_below);
}

SPECIALISED void correct(const struct cpu_frame *frame, const struct tile *tile,
                         const struct span *spans, void *sums, size_t sample_bytes)
{
    (void)sums;
    struct correction_maps maps = frame->maps;
    for (size_t i = 0; i < tile->span_count; i++) {
        struct run run = run_of(frame, tile, spans + i, sample_bytes);
        size_t row = (size_t)spans[i].y * maps.pitch + tile->x;
        for (size_t x = run.first; x < run.end; x += LANES) {
            words values = run_load(&run, frame->pixels, x, sample_bytes);
            words dark = words_at(maps.dark + row + x);
            words distance = words_max(values, dark) - words_min(values, dark);
            words first = words_at(maps.gain + row + x),
                  second = words_at(maps.gain + row + x + LANES / 2);

            longs even = correct_half(
                evens(distance), (longs)((signed_longs)evens(values) < (signed_longs)evens(dark)),
                longs_even(first, second), maps.pedestal);
            longs odd = correct_half(odds(distance),
                                     (longs)((signed_longs)odds(values) < (signed_longs)odds(dark)),
                                     longs_odd(first, second), maps.pedestal);
            longs both = even | odd << 16;
            memcpy(frame->corrected + row + x, &both, sizeof both);
        }
    }
}

DEFINE_KERNEL(vector_correct, correct)
