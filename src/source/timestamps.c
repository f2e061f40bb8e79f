#include "source/timestamps.h"

#include "base/clock.h"

/* A longer step in the driver's count, or in its time, is a reset and not a loss. */
enum { LONGEST_GAP = 1 << 20 };
#define LONGEST_INTERVAL_NS (60 * NS_PER_S)

enum {
    FEWEST_INTERVALS = 3,
    MOST_FAST_INTERVALS = 16, /* After these, the sensor has not taken the rate. */
    /* A frame this many of its own intervals old has queued in the driver, which may have run out
     * of buffers. A TX2 delivers each two periods late in any case. */
    BACKLOG_INTERVALS = 4,
};

/* Negative if the stamp fits no clock. Some drivers use another than the one that they name. */
static int64_t age_ns(const struct timestamps *stamps, struct timestamps_reading reading)
{
    int64_t oldest_ns = NS_PER_S + (stamps->fps > 0 ? (int64_t)(3 * NS_PER_S / stamps->fps) : 0);
    int64_t ages[] = {reading.driver_now_ns - reading.stamp_ns, reading.now_ns - reading.stamp_ns};
    for (size_t i = 0; reading.stamp_ns > 0 && i < COUNT_OF(ages); i++) {
        if (ages[i] >= 0 && ages[i] <= oldest_ns && reading.now_ns - ages[i] > stamps->last_mono_ns)
            return ages[i];
    }
    return -1;
}

/* The median of the recent intervals; 0 while there are too few. The rate that was asked for will
 * not do, since a long exposure slows a sensor down. */
static int64_t period_ns(const struct timestamps *stamps)
{
    size_t count = MIN(stamps->interval_count, TIMESTAMPS_INTERVALS);
    if (count < FEWEST_INTERVALS)
        return 0;
    int64_t sorted[TIMESTAMPS_INTERVALS];
    for (size_t i = 0; i < count; i++) {
        size_t at = i;
        for (; at > 0 && sorted[at - 1] > stamps->intervals[i]; at--)
            sorted[at] = sorted[at - 1];
        sorted[at] = stamps->intervals[i];
    }
    return sorted[(count - 1) / 2];
}

static uint64_t lost_by_time(struct timestamps *stamps, int64_t interval_ns, int64_t age)
{
    if (interval_ns <= 0 || interval_ns > LONGEST_INTERVAL_NS)
        return 0;
    if (stamps->has_bursts && stamps->fps > 0 &&
        (double)interval_ns * stamps->fps < 0.25 * NS_PER_S)
        return 0;
    if (stamps->starts_fast && stamps->fast_count < MOST_FAST_INTERVALS &&
        (double)interval_ns * stamps->fps < 0.75 * NS_PER_S) {
        stamps->fast_count++;
        return 0;
    }
    int64_t period = period_ns(stamps);
    /* Ignore a backlog, or a reader that is always too slow would take its own pace as the period.
     */
    if (period == 0 || age < BACKLOG_INTERVALS * interval_ns)
        stamps->intervals[stamps->interval_count++ % TIMESTAMPS_INTERVALS] = interval_ns;
    int64_t periods = period > 0 ? (interval_ns + period / 2) / period : 0;
    return periods > 1 && periods <= LONGEST_GAP ? (uint64_t)periods - 1 : 0;
}

static uint64_t lost_by_count(const struct timestamps *stamps, uint32_t sequence,
                              int64_t interval_ns)
{
    uint32_t skipped = sequence - stamps->last_sequence - 1; /* Right across a wrap. */
    if (stamps->error_count > 0 && skipped >= stamps->error_count && skipped <= LONGEST_GAP)
        return skipped; /* Each error was one frame, and the count went on. */

    /* Otherwise the errors are one failure, which cost the driver all of its buffers. */
    uint64_t failures = stamps->error_count > 0 ? 1 : skipped <= LONGEST_GAP ? skipped : 0;
    uint64_t timeouts =
        stamps->timeout_ns > 0 ? (uint64_t)(MAX(interval_ns, 0) / stamps->timeout_ns) : 0;
    return failures - MIN(timeouts, failures);
}

void timestamps_interpret(struct timestamps *stamps, struct timestamps_reading reading,
                          struct frame_ref *frame)
{
    int64_t age = age_ns(stamps, reading);
    frame->mono_ns = reading.now_ns - MAX(age, 0);
    bool has_stamps = stamps->last_stamp_ns > 0 && reading.stamp_ns > 0;
    int64_t interval_ns = has_stamps ? reading.stamp_ns - stamps->last_stamp_ns
                                     : frame->mono_ns - stamps->last_mono_ns;

    frame->lost_before =
        stamps->has_begun ? lost_by_count(stamps, reading.sequence, interval_ns) : 0;
    if (stamps->counts_by_time && has_stamps) {
        uint64_t lost = lost_by_time(stamps, interval_ns, age);
        frame->lost_before = MAX(frame->lost_before, lost);
    }
    stamps->has_begun = true;
    stamps->error_count = 0;
    stamps->last_sequence = reading.sequence;
    stamps->last_stamp_ns = reading.stamp_ns;
    stamps->last_mono_ns = frame->mono_ns;
    stamps->implausible_run = age < 0 ? stamps->implausible_run + 1 : 0;
}
