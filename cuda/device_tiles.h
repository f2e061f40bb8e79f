/* Shares a pass's tiles out among a GPU's blocks and warps. The plan's tiles and the places of
 * their sums are the same for every back end, so what suits only a GPU is done here. */
#pragma once

#include "cuda/kernels.h"
#include "roi/plan.h"

/* Returns the number of tiles that get a block each, or with `are_large` false, a warp each.
 * Writes them too, in the plan's order, unless `out` is NULL. */
uint32_t device_tiles_list(const struct tile_set *set, enum pass pass, uint32_t sample_bytes,
                           bool are_large, struct device_tile *out);
