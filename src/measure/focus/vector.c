#include "roi/vector.h"
#include "measure/focus/sums.h"

SPECIALISED void sum_focus(const struct cpu_frame *frame, const struct tile *tile,
                           const struct span *spans, void *sums, size_t sample_bytes)
{
    const uint8_t *pixels = frame->pixels;
    size_t stride = frame->plane->stride;
    signed_longs sum = {0}; /* Within 2^18 * 2^11 of 0. */
    quads squares = {0};
    for (size_t i = 0; i < tile->span_count; i++) {
        struct run run = run_of(frame, tile, spans + i, sample_bytes);
        struct run left = run, right = run, above = run, below = run;
        left.offset -= sample_bytes;
        right.offset += sample_bytes;
        above.offset -= stride;
        below.offset += stride;

        for (size_t x = run.first; x < run.end; x += LANES) {
            words mask = run_mask(&run, x), own = run_load(&run, pixels, x, sample_bytes) & mask;
            words a = run_load(&left, pixels, x, sample_bytes) & mask;
            words b = run_load(&right, pixels, x, sample_bytes) & mask;
            words c = run_load(&above, pixels, x, sample_bytes) & mask;
            words d = run_load(&below, pixels, x, sample_bytes) & mask;
            signed_longs even =
                (signed_longs)(evens(a) + evens(b) + evens(c) + evens(d) - 4 * evens(own));
            signed_longs odd =
                (signed_longs)(odds(a) + odds(b) + odds(c) + odds(d) - 4 * odds(own));
            sum += even + odd;
            squares = add_squares(add_squares(squares, even), odd);
        }
    }

    struct tile_focus focus = {0};
    for (size_t lane = 0; lane < LANES / 2; lane++)
        focus.sum += sum[lane];
    for (size_t lane = 0; lane < LANES / 4; lane++)
        focus.squares += (uint64_t)squares[lane];
    *(struct tile_focus *)sums = focus;
}

DEFINE_KERNEL(vector_focus, sum_focus)
