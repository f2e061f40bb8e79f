/* The daemon's reports on itself: the `status` message, and the log lines on latency and loss.
 *
 * Threads: the event loop's. */
#pragma once

#include "control/settings.h"
#include "output/hub.h"
#include "pipeline/pipeline.h"

/* Fill the first five members, with zeros after them. */
struct reporter {
    const struct daemon_settings *settings;
    struct pipeline *pipeline;
    const struct hub *hub;
    struct timing *timing;
    bool is_replay;

    struct stage_latency latencies[TIMER_COUNT];
    size_t latency_count;
    uint64_t seconds;
    bool is_stalled;
    uint64_t logged_drops[CAUSE_COUNT];
    uint64_t quiet_until; /* In `seconds`: no word on losses before then. */
};

/* Call once a second. Logs what is due, and returns a status that is valid until the next call. */
struct status reporter_tick(struct reporter *reporter);

/* The counts of this moment, with the latencies of the last tick. */
struct status reporter_glance(struct reporter *reporter);

/* Logs what is left at the end of the run, and returns the last status. */
struct status reporter_finish(struct reporter *reporter);

/* Time the last stages: for frames that have just been flushed, and for a frame that delay_ms has
 * just let go. */
void reporter_time_sending(struct reporter *reporter, const struct pipeline_item *frames,
                           size_t count);
void reporter_time_release(struct reporter *reporter, struct release frame);
