/* One case of the self-test: seeded frames go through a back end, with as many batches in flight as
 * it takes, and each frame's results are compared with the scalar reference's. */
#pragma once

#include "roi/backend.h"

struct selftest_case {
    /* Both are of the same ROIs, and are the same plan unless it has plugins. Without plugins the
     * sums must be equal byte for byte. With them, only their results on the GPU are compared. */
    const struct plan *plan, *reference_plan;
    uint32_t frame_count;
    uint16_t value_mask; /* Random pixels have only these bits. */
    uint64_t seed;
    uint32_t shift; /* The tested back end applies it. The reference gets shifted frames. */
};

/* A plan's target must allow batches of this many frames. */
enum { SELFTEST_MAX_BATCH = 3 };

/* The back end must be fresh. If it `is_broken` afterwards, the caller must leave with _exit. */
MUST_USE bool selftest_case_run(const struct selftest_case *test, struct backend *backend,
                                struct error *err);

/* Gives an ROI that has only a shape random keys for pixels of up to `top`, and the built-in
 * measurements whose bits are set in `chosen`. Call roi_settings_free whatever the result. */
MUST_USE bool selftest_fill_roi(struct roi_settings *roi, uint64_t chosen, uint32_t top,
                                uint64_t *random, struct error *err);

/* With gains of every size. */
MUST_USE bool selftest_make_correction(struct correction *correction, const struct plane *plane,
                                       uint64_t *random, struct error *err);
