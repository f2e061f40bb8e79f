/* The floor for the kernels: a pass over the cache lines that the ROIs touch, which computes next
 * to nothing. plain_read.py chooses their order and how far ahead to prefetch. */
#include "base/common.h"

typedef uint64_t half_line __attribute__((vector_size(32), may_alias));

/* Mirrored by `Pass` in plain_read.py. */
struct read_pass {
    const uint8_t *frames;
    const uint32_t *lines; /* Offsets into a frame. `lookahead` more follow the last. */
    uint64_t slot_bytes, line_count, lookahead;
    bool loads_all; /* Otherwise one byte of each line. */
};

uint64_t bench_read(const struct read_pass *pass, const uint32_t *slots, size_t count);

static inline __attribute__((always_inline)) uint64_t
read_frame(const struct read_pass *pass, const uint8_t *frame, bool prefetches, bool loads_all)
{
    const uint32_t *lines = pass->lines, *later = lines + pass->lookahead;
    half_line low = {0}, high = {0};
    uint64_t sum = 0;
#pragma GCC unroll 4
    for (size_t i = 0; i < pass->line_count; i++) {
        const uint8_t *line = frame + lines[i];
        if (prefetches)
            __builtin_prefetch(frame + later[i]);
        if (loads_all) {
            low ^= ((const half_line *)line)[0];
            high ^= ((const half_line *)line)[1];
        } else {
            sum += *line;
        }
    }
    low ^= high;
    return sum ^ low[0] ^ low[1] ^ low[2] ^ low[3];
}

#ifdef __x86_64__
__attribute__((target_clones("avx2", "default")))
#endif
uint64_t
bench_read(const struct read_pass *pass, const uint32_t *slots, size_t count)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < count; i++) {
        const uint8_t *frame = pass->frames + slots[i] * pass->slot_bytes;
        if (pass->lookahead > 0)
            sum += pass->loads_all ? read_frame(pass, frame, true, true)
                                   : read_frame(pass, frame, true, false);
        else
            sum += pass->loads_all ? read_frame(pass, frame, false, true)
                                   : read_frame(pass, frame, false, false);
    }
    return sum;
}
