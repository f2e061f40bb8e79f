/* The benchmarks' workloads, W1 to W4. The ROIs lie at unaligned offsets. */
#pragma once

#include "roi/plan.h"

/* After W1 to W4 come W1 and W2 again, with odd widths and heights. */
enum { WORKLOAD_COUNT = 4, WORKLOAD_COUNT_WITH_ODD = 6 };

const char *workload_name(size_t workload);

/* With `stats`, and `centroid` too if asked. Release it with plan_destroy. */
MUST_USE struct plan *workload_compile(size_t workload, bool with_centroid, struct error *err);

/* The same with a list of measurements. */
MUST_USE struct plan *workload_compile_measuring(size_t workload, const char *measures,
                                                 struct error *err);

/* The bytes of one frame that lie in its ROIs. */
size_t workload_bytes(const struct plan *plan);

void fill_randomly(uint8_t *bytes, size_t count, uint64_t seed);
