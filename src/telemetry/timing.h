/* The latency of every stage, all the time.
 *
 * Threads: each stage is recorded by one thread, in real time. All else is the event loop's.
 *          All zeros is a fresh start. */
#pragma once

#include "measure/roi_section.h"
#include "telemetry/latency.h"
#include "telemetry/trace.h"
#include "wire/message.h"

enum stage {
    STAGE_CAPTURE,    /* From the capture time until the frame is in the ring. */
    STAGE_BATCH_WAIT, /* From there until its batch is submitted. */
    STAGE_UPLOAD,     /* These three are timed by the back end, once for each batch. */
    STAGE_COMPUTE,
    STAGE_DOWNLOAD,
    STAGE_SEND,  /* From the finished batch, through fields and encoding, to the sockets. */
    STAGE_HELD,  /* From there until a delay_ms releases the frame. */
    STAGE_AGE,   /* From the capture time until then. */
    STAGE_TOTAL, /* From the capture time to the sockets, less any delay_ms. */
    STAGE_COUNT,
};

/* After the stages, each plugin has a timer. */
enum { TIMER_COUNT = STAGE_COUNT + PLUGINS_MOST };

extern const char *const stage_names[STAGE_COUNT];

struct timing {
    struct trace *trace; /* NULL without one. */
    struct latency_meter meters[TIMER_COUNT];
    _Atomic uint64_t skipped;
    struct latency_histogram latest, since_log[TIMER_COUNT], since_start[TIMER_COUNT];
    char plugin_names[PLUGINS_MOST][sizeof "plugin_" + CONFIG_NAME_BYTES];
};

static inline void timing_record(struct timing *timing, size_t timer, int64_t duration_ns)
{
    latency_record(&timing->meters[timer], duration_ns);
}

/* A timer that passes to another plugin starts afresh. */
void timing_name_plugins(struct timing *timing, const struct plugin_list *plugins);

/* NULL past the last that is in use. */
const char *timing_name(const struct timing *timing, size_t timer);

/* Sums up the stages that have had samples since the last call, and returns their number. */
size_t timing_summarise(struct timing *timing, struct stage_latency out[TIMER_COUNT]);

/* Logs one line for all that was summed up since the last one, if there is any. */
void timing_log(struct timing *timing);
