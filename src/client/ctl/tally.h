/* What watch remembers of the messages that it has had. */
#pragma once

#include <jansson.h>

#include "client/ctl/feed.h"

enum { TALLY_EVENTS = 4, TALLY_LINE_BYTES = 256 };

/* All zeros is the start. Any of the JSON values may be NULL. */
struct tally {
    json_t *hello, *status;
    json_t *rules;     /* States by name, which events change before the next status does. */
    json_t *losses;    /* Frames by cause. */
    const char *state; /* "disconnected", "ended" or "failed", in place of the source's; or NULL. */
    int64_t heard_ns;  /* When the latest message came. */
    bool is_silent;    /* The daemon sends status, and that is overdue. */
    char trouble[TALLY_LINE_BYTES];
    char events[TALLY_EVENTS][TALLY_LINE_BYTES]; /* The newest first; then empty ones. */

    uint64_t frame_count;
    int64_t seq;
    double rate_hz;
    uint64_t counted_frames; /* The rate is taken from this frame on, */
    int64_t counted_mono_us; /* which was captured then. */
    int64_t frame_ns;        /* When the latest frame came; 0 before the run's first. */
    bool has_full_second;
};

void tally_free(struct tally *tally);

/* Takes what roicast_next has just returned. */
void tally_take(struct tally *tally, struct roicast *client, int kind);

/* As the source's in status, or what is known without one. */
const char *tally_state(const struct tally *tally);

/* Frames a second by their capture times, and 0 once they have stopped coming. */
double tally_rate_hz(const struct tally *tally);
