/* Durations in histograms of fixed size, from 1 ns to 18 minutes, good to one part in 64.
 *
 * Threads: one thread records into a meter and one drains it, without a lock. A histogram
 *          belongs to one thread. All zeros is empty, for both. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

enum { LATENCY_STEPS = 64, LATENCY_BUCKETS = 35 * LATENCY_STEPS };

struct latency_meter {
    _Atomic uint32_t counts[LATENCY_BUCKETS];
    _Atomic int64_t max_ns, sum_ns;
};

struct latency_histogram {
    uint64_t counts[LATENCY_BUCKETS];
    uint64_t total;
    int64_t max_ns;
    double sum_ns;
};

void latency_record(struct latency_meter *meter, int64_t duration_ns);

/* Moves what was recorded since the last drain into `histogram`, replacing its contents. */
void latency_drain(struct latency_meter *meter, struct latency_histogram *histogram);

void latency_merge(struct latency_histogram *sum, const struct latency_histogram *part);

/* The duration that `per_mille` of the samples do not exceed. Never too low; 0 when empty. */
int64_t latency_quantile_ns(const struct latency_histogram *histogram, unsigned per_mille);

/* How many of the samples are known not to exceed `duration_ns`. */
uint64_t latency_count_within(const struct latency_histogram *histogram, int64_t duration_ns);
