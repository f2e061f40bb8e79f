#include "source/genicam/stamps.h"

#include "base/clock.h"

enum {
    LAST_SHORT_ID = 65535,
    LONGEST_GAP = 1 << 24, /* A longer step is a reset of the count, and not a loss. */
    /* The two clocks' rates differ by one part in this at most. */
    DRIFT_DIVISOR = 5000,
};

/* A frame that seems older than this on arrival shows that the camera's clock has jumped. */
#define OLDEST_NS NS_PER_S

static uint64_t ids_skipped(const struct stamps *stamps, struct stamps_reading reading)
{
    if (reading.id > stamps->last_id)
        return reading.id - stamps->last_id <= LONGEST_GAP ? reading.id - stamps->last_id - 1 : 0;

    bool has_wrapped = stamps->has_short_ids && stamps->last_id <= LAST_SHORT_ID &&
                       stamps->last_id - reading.id > LAST_SHORT_ID / 2 && reading.id > 0 &&
                       reading.camera_ns >= stamps->last_camera_ns;
    return has_wrapped ? LAST_SHORT_ID - stamps->last_id + reading.id - 1 : 0;
}

/* The camera's clock gives the interval, and the frames that arrive soonest give the offset: no
 * frame is captured after it arrives. Each interval is stretched by the largest drift, so that the
 * result also follows a camera whose clock is slow. */
static int64_t capture_time_ns(const struct stamps *stamps, struct stamps_reading reading)
{
    uint64_t interval_ns = reading.camera_ns - stamps->last_camera_ns;
    int64_t longest_ns = reading.arrival_ns - stamps->last_mono_ns;
    if (interval_ns == 0 || longest_ns <= 0 || interval_ns >= (uint64_t)longest_ns)
        return reading.arrival_ns;
    int64_t mono_ns = stamps->last_mono_ns + (int64_t)(interval_ns + interval_ns / DRIFT_DIVISOR);
    return mono_ns > reading.arrival_ns || mono_ns < reading.arrival_ns - OLDEST_NS
               ? reading.arrival_ns
               : mono_ns;
}

void stamps_interpret(struct stamps *stamps, struct stamps_reading reading, struct frame_ref *frame)
{
    uint64_t skipped = stamps->has_begun ? ids_skipped(stamps, reading) : 0;
    int64_t mono_ns = stamps->has_begun ? capture_time_ns(stamps, reading) : reading.arrival_ns;
    frame->lost_before = skipped - MIN(stamps->damaged_count, skipped);
    frame->mono_ns = MAX(mono_ns, stamps->last_mono_ns + NS_PER_US);

    stamps->has_begun = true;
    stamps->last_id = reading.id;
    stamps->last_camera_ns = reading.camera_ns;
    stamps->last_mono_ns = frame->mono_ns;
    stamps->damaged_count = 0;
}
