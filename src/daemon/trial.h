/* One trial of the self-test: seeded frames and ROIs go through a back end, with as many batches
 * in flight as it takes, and each frame's sums must equal the scalar reference's, byte for byte. */
#pragma once

#include "roi/backend.h"

struct trial {
    const char *name;
    uint32_t width, height, sample_bytes;
    uint32_t roi_count; /* The first is the whole frame, unless `is_narrow`. */
    uint32_t frame_count;
    bool is_narrow; /* ROIs of a few columns, over all the rows. */
    bool corrects;
    bool is_about_order; /* Then it runs just two passes, of which one reads the frame before. */
};

/* Takes over the back end, which must be fresh. If `is_broken` is set, it could not be destroyed,
 * and the caller must leave with _exit. */
MUST_USE bool trial_run(const struct trial *trial, struct backend *backend, uint64_t seed,
                        bool *is_broken, struct error *err);
