#include "daemon/reporter.h"

#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "base/log.h"

enum { LOSS_LOG_SECONDS = 10 };

static struct status gather(struct reporter *reporter, bool is_periodic)
{
    if (is_periodic)
        reporter->latency_count = timing_summarise(reporter->timing, reporter->latencies);
    struct status status = {
        .timing_skipped = reporter->timing->skipped,
        .latencies = reporter->latencies,
        .latency_count = reporter->latency_count,
    };
    pipeline_report(reporter->pipeline, is_periodic, &status);
    hub_report(reporter->hub, &status);
    return status;
}

static void log_losses(struct reporter *reporter, const struct status *status)
{
    const char *const reasons[CAUSE_COUNT] = {
        [CAUSE_CAMERA] = reporter->is_replay ? "not recorded" : "lost or damaged before the ring",
        [CAUSE_RING_FULL] = "dropped because the ring was full: measuring or sending is too slow",
        [CAUSE_SLOW_CLIENT] = "withheld from readers that fell behind",
        [CAUSE_OUTPUT_ERROR] = "lost to an output's errors",
    };
    for (size_t cause = 0; cause < CAUSE_COUNT; cause++) {
        uint64_t count = status->dropped[cause] - reporter->logged_drops[cause];
        if (count == 0)
            continue;
        log_warning("%" PRIu64 " frame%s %s", count, count == 1 ? " was" : "s were",
                    reasons[cause]);
        reporter->logged_drops[cause] = status->dropped[cause];
        reporter->quiet_until = reporter->seconds + LOSS_LOG_SECONDS;
    }
}

static void log_stall(struct reporter *reporter, const struct status *status)
{
    bool is_stalled = strcmp(status->source, "stalled") == 0;
    if (is_stalled && !reporter->is_stalled)
        log_warning("the source has stalled: no frame came within source.stall_timeout_ms");
    else if (reporter->is_stalled && strcmp(status->source, "streaming") == 0)
        log_info("the source is streaming again");
    reporter->is_stalled = is_stalled;
}

struct status reporter_tick(struct reporter *reporter)
{
    struct status status = gather(reporter, true);
    reporter->seconds++;
    log_stall(reporter, &status);
    if (reporter->seconds >= reporter->quiet_until)
        log_losses(reporter, &status);
    uint32_t interval_s = reporter->settings->latency_log_s;
    if (interval_s > 0 && reporter->seconds % interval_s == 0)
        timing_log(reporter->timing);
    return status;
}

struct status reporter_glance(struct reporter *reporter)
{
    return gather(reporter, false);
}

struct status reporter_finish(struct reporter *reporter)
{
    struct status status = gather(reporter, true);
    log_losses(reporter, &status);
    if (reporter->settings->latency_log_s > 0)
        timing_log(reporter->timing);
    if (status.frames > 0)
        log_info("measured %" PRIu64 " frame%s", status.frames, status.frames == 1 ? "" : "s");
    return status;
}

void reporter_time_sending(struct reporter *reporter, const struct pipeline_item *frames,
                           size_t count)
{
    bool has_left = hub_delays(reporter->hub).shortest_ns == 0;
    struct trace_span span = {stage_names[STAGE_SEND], TRACK_LOOP, .end_ns = clock_now_ns()};
    for (const struct pipeline_item *item = frames; item < frames + count; item++) {
        timing_record(reporter->timing, STAGE_SEND, span.end_ns - item->ready_ns);
        if (has_left)
            timing_record(reporter->timing, STAGE_TOTAL, span.end_ns - item->mono_ns);
        if (span.frame_count++ == 0) {
            span.first_seq = item->seq;
            span.start_ns = item->ready_ns;
        }
    }
    if (span.frame_count > 0)
        trace_add(reporter->timing->trace, span);
}

void reporter_time_release(struct reporter *reporter, struct release frame)
{
    int64_t now_ns = clock_now_ns();
    timing_record(reporter->timing, STAGE_HELD, now_ns - frame.held_since_ns);
    timing_record(reporter->timing, STAGE_AGE, now_ns - frame.captured_ns);
    if (hub_delays(reporter->hub).shortest_ns > 0)
        timing_record(reporter->timing, STAGE_TOTAL, now_ns - frame.due_ns);
    trace_add(reporter->timing->trace,
              (struct trace_span){"release", TRACK_RELEASE, 1, frame.seq, frame.due_ns, now_ns});
}
