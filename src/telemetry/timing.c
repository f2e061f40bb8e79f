#include "telemetry/timing.h"

#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "base/log.h"

const char *const stage_names[STAGE_COUNT] = {"capture",  "batch_wait", "upload", "compute",
                                              "download", "send",       "total"};

static int64_t quantile_us(const struct latency_histogram *histogram, unsigned per_mille)
{
    return (latency_quantile_ns(histogram, per_mille) + NS_PER_US - 1) / NS_PER_US;
}

static struct stage_latency summary_of(enum stage stage, const struct latency_histogram *histogram)
{
    return (struct stage_latency){stage_names[stage], quantile_us(histogram, 500),
                                  quantile_us(histogram, 990), quantile_us(histogram, 999),
                                  quantile_us(histogram, 1000)};
}

size_t timing_summarise(struct timing *timing, struct stage_latency out[STAGE_COUNT])
{
    size_t count = 0;
    for (enum stage stage = 0; stage < STAGE_COUNT; stage++) {
        latency_drain(&timing->meters[stage], &timing->latest);
        latency_merge(&timing->since_log[stage], &timing->latest);
        latency_merge(&timing->since_start[stage], &timing->latest);
        if (timing->latest.total > 0)
            out[count++] = summary_of(stage, &timing->latest);
    }
    return count;
}

void timing_log(struct timing *timing)
{
    struct buffer line = {0};
    for (enum stage stage = 0; stage < STAGE_COUNT; stage++) {
        if (timing->since_log[stage].total == 0)
            continue;
        struct stage_latency summary = summary_of(stage, &timing->since_log[stage]);
        buffer_printf(&line, " %s %" PRId64 "/%" PRId64 "/%" PRId64 "/%" PRId64, summary.stage,
                      summary.p50_us, summary.p99_us, summary.p999_us, summary.max_us);
        memset(&timing->since_log[stage], 0, sizeof timing->since_log[stage]);
    }
    if (line.size > 0)
        log_info("latency in us, p50/p99/p99.9/max:%s", buffer_text(&line));
    buffer_free(&line);
}
