/* Seeded plans of every kind of shape, and frames that push the sums to their limits. */
#pragma once

#include "roi/backend.h"

/* Release it with plan_destroy. */
MUST_USE struct plan *conformance_plan(uint64_t seed, struct error *err);

/* Runs four frames through a fresh back end, and compares the sums with the scalar kernels'.
 * Destroys the back end. */
MUST_USE bool conformance_check(struct backend *backend, uint64_t seed, struct error *err);
