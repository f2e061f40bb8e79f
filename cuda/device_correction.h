/* A plan's correction in device memory: its maps, and a small ring for the corrected frames.
 *
 * Only kernels of the compute stream touch that ring, one batch after the other. So it needs room
 * for just one batch, and for the frame before it. */
#pragma once

#include "cuda/device.h"
#include "cuda/kernels.h"

/* All zeros is none. */
struct device_correction {
    uint8_t *memory;
    struct correction_maps maps;
    uint8_t *frames;
    uint32_t slot_count;
};

/* Blocks. Free it whatever the result. */
MUST_USE bool device_correction_load(struct device_correction *loaded, const struct plan *plan,
                                     uint32_t max_batch, const struct device *device,
                                     struct error *err);
void device_correction_free(struct device_correction *loaded);
