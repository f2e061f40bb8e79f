#include "telemetry/timing.h"

#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "base/log.h"

const char *const stage_names[STAGE_COUNT] = {
    "capture", "batch_wait", "upload", "compute", "download", "send", "held", "age", "total"};

void timing_name_plugins(struct timing *timing, const struct plugin_list *plugins)
{
    for (size_t i = 0, timer = STAGE_COUNT; i < PLUGINS_MOST; i++, timer++) {
        char name[sizeof timing->plugin_names[i]] = "";
        if (i < plugins->count)
            snprintf(name, sizeof name, "plugin_%s", plugins->measures[i]->name);
        if (timing->plugin_names[i][0] && strcmp(name, timing->plugin_names[i]) != 0) {
            latency_drain(&timing->meters[timer], &timing->latest);
            timing->since_log[timer] = timing->since_start[timer] = (struct latency_histogram){0};
        }
        memcpy(timing->plugin_names[i], name, sizeof name);
    }
}

const char *timing_name(const struct timing *timing, size_t timer)
{
    if (timer < STAGE_COUNT)
        return stage_names[timer];
    const char *name = timer < TIMER_COUNT ? timing->plugin_names[timer - STAGE_COUNT] : "";
    return name[0] ? name : NULL;
}

static int64_t quantile_us(const struct latency_histogram *histogram, unsigned per_mille)
{
    return (latency_quantile_ns(histogram, per_mille) + NS_PER_US - 1) / NS_PER_US;
}

static struct stage_latency summary_of(const char *name, const struct latency_histogram *histogram)
{
    return (struct stage_latency){name, quantile_us(histogram, 500), quantile_us(histogram, 990),
                                  quantile_us(histogram, 999), quantile_us(histogram, 1000)};
}

size_t timing_summarise(struct timing *timing, struct stage_latency out[TIMER_COUNT])
{
    size_t count = 0;
    for (size_t timer = 0; timing_name(timing, timer); timer++) {
        latency_drain(&timing->meters[timer], &timing->latest);
        latency_merge(&timing->since_log[timer], &timing->latest);
        latency_merge(&timing->since_start[timer], &timing->latest);
        if (timing->latest.total > 0)
            out[count++] = summary_of(timing_name(timing, timer), &timing->latest);
    }
    return count;
}

void timing_log(struct timing *timing)
{
    struct buffer line = {0};
    for (size_t timer = 0; timing_name(timing, timer); timer++) {
        if (timing->since_log[timer].total == 0)
            continue;
        struct stage_latency summary =
            summary_of(timing_name(timing, timer), &timing->since_log[timer]);
        buffer_printf(&line, " %s %" PRId64 "/%" PRId64 "/%" PRId64 "/%" PRId64, summary.stage,
                      summary.p50_us, summary.p99_us, summary.p999_us, summary.max_us);
        memset(&timing->since_log[timer], 0, sizeof timing->since_log[timer]);
    }
    if (line.size > 0)
        log_info("latency in us, p50/p99/p99.9/max:%s", buffer_text(&line));
    buffer_free(&line);
}
