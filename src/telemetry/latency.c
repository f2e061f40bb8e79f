#include "telemetry/latency.h"

#include "base/common.h"

enum { STEP_BITS = 6 };
_Static_assert(1 << STEP_BITS == LATENCY_STEPS, "each doubling has LATENCY_STEPS buckets");

static unsigned bucket_of(uint64_t duration_ns)
{
    if (duration_ns < LATENCY_STEPS)
        return (unsigned)duration_ns;
    unsigned shift = 63 - STEP_BITS - (unsigned)__builtin_clzll(duration_ns);
    unsigned bucket = shift * LATENCY_STEPS + (unsigned)(duration_ns >> shift);
    return MIN(bucket, LATENCY_BUCKETS - 1);
}

static int64_t shortest_in(unsigned bucket)
{
    if (bucket < LATENCY_STEPS)
        return bucket;
    return (int64_t)(LATENCY_STEPS + bucket % LATENCY_STEPS) << (bucket / LATENCY_STEPS - 1);
}

void latency_record(struct latency_meter *meter, int64_t duration_ns)
{
    duration_ns = MAX(duration_ns, 0);
    int64_t max_ns = atomic_load(&meter->max_ns);
    while (duration_ns > max_ns &&
           !atomic_compare_exchange_weak(&meter->max_ns, &max_ns, duration_ns))
        continue;
    atomic_fetch_add(&meter->sum_ns, duration_ns);
    atomic_fetch_add(&meter->counts[bucket_of((uint64_t)duration_ns)], 1);
}

void latency_drain(struct latency_meter *meter, struct latency_histogram *histogram)
{
    int64_t counted_max_ns = 0;
    histogram->total = 0;
    for (unsigned bucket = 0; bucket < LATENCY_BUCKETS; bucket++) {
        histogram->counts[bucket] = 0;
        if (atomic_load_explicit(&meter->counts[bucket], memory_order_relaxed) == 0)
            continue;
        histogram->counts[bucket] = atomic_exchange(&meter->counts[bucket], 0);
        histogram->total += histogram->counts[bucket];
        counted_max_ns = shortest_in(bucket);
    }
    /* A sample recorded during the last drain may have left its maximum there, its count here. */
    int64_t max_ns = atomic_exchange(&meter->max_ns, 0);
    histogram->max_ns = MAX(max_ns, counted_max_ns);
    histogram->sum_ns = histogram->total > 0 ? (double)atomic_exchange(&meter->sum_ns, 0) : 0;
}

void latency_merge(struct latency_histogram *sum, const struct latency_histogram *part)
{
    if (part->total == 0)
        return;
    for (unsigned bucket = 0; bucket < LATENCY_BUCKETS; bucket++)
        sum->counts[bucket] += part->counts[bucket];
    sum->total += part->total;
    sum->sum_ns += part->sum_ns;
    sum->max_ns = MAX(sum->max_ns, part->max_ns);
}

int64_t latency_quantile_ns(const struct latency_histogram *histogram, unsigned per_mille)
{
    uint64_t rank = (histogram->total * per_mille + 999) / 1000;
    uint64_t seen = 0;
    for (unsigned bucket = 0; bucket < LATENCY_BUCKETS - 1; bucket++) {
        seen += histogram->counts[bucket];
        if (seen >= rank)
            return MIN(shortest_in(bucket + 1) - 1, histogram->max_ns);
    }
    return histogram->max_ns;
}

uint64_t latency_count_within(const struct latency_histogram *histogram, int64_t duration_ns)
{
    uint64_t count = 0;
    for (unsigned bucket = 0, end = bucket_of((uint64_t)duration_ns + 1); bucket < end; bucket++)
        count += histogram->counts[bucket];
    return count;
}
