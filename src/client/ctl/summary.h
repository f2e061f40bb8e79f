/* What watch remembers of the messages that it has had. */
#pragma once

#include <jansson.h>

#include "client/ctl/reader.h"

enum { SUMMARY_EVENTS = 4, SUMMARY_LINE_BYTES = 256 };

/* All zeros is the start. Any of the JSON values may be NULL. */
struct summary {
    json_t *hello, *status;
    json_t *rules;     /* States by name, which events change before the next status does. */
    json_t *losses;    /* Frames by cause. */
    const char *state; /* "disconnected", "ended" or "failed", in place of the source's; or NULL. */
    int64_t received_ns; /* When the latest message came. */
    bool is_silent;      /* The daemon sends status, and that is overdue. */
    char warning[SUMMARY_LINE_BYTES];
    char events[SUMMARY_EVENTS][SUMMARY_LINE_BYTES]; /* The newest first; then empty ones. */

    uint64_t frame_count;
    int64_t seq;
    double rate_hz;
    uint64_t counted_frames; /* `frame_count` at the start of the rate's interval. */
    int64_t counted_mono_us; /* The capture time at that start. */
    int64_t frame_ns;        /* When the latest frame came; 0 before the run's first. */
    bool has_full_second;
};

void summary_free(struct summary *summary);

/* Takes what roicast_next has just returned. */
void summary_take(struct summary *summary, struct roicast *client, int kind);

/* The source's state from status, or else the state of the connection. */
const char *summary_state(const struct summary *summary);

/* Frames a second by their capture times, and 0 once they have stopped coming. */
double summary_rate_hz(const struct summary *summary);
