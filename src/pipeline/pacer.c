#include "pipeline/pacer.h"

#include "base/clock.h"

#define LOST_AFTER_NS NS_PER_S
#define STREAM_SLACK_NS (100 * NS_PER_MS)
#define CATCH_UP_WINDOW_NS (10 * NS_PER_MS)
#define CATCH_UP_GAIN_NS NS_PER_MS

/* A stream keeps its schedule while it catches up, so a short hold-up does not shift the capture
 * times. A live producer that has paused goes on at its rate and never catches up. */
static bool stays_behind(struct pacer *pacer, int64_t now_ns, int64_t late_ns)
{
    if (late_ns <= 0 || pacer->late_ns <= 0 || late_ns < pacer->late_ns - CATCH_UP_GAIN_NS) {
        pacer->late_ns = late_ns;
        pacer->late_since_ns = now_ns;
    }
    return late_ns > STREAM_SLACK_NS || now_ns - pacer->late_since_ns >= CATCH_UP_WINDOW_NS;
}

int64_t pacer_due_ns(const struct pacer *pacer)
{
    return pacer->start_ns + (int64_t)((double)pacer->count * NS_PER_S / pacer->fps);
}

int64_t pacer_next(struct pacer *pacer, int64_t now_ns, bool *is_lost)
{
    int64_t due_ns = pacer_due_ns(pacer);
    if (pacer->count == 0 || (pacer->is_stream && stays_behind(pacer, now_ns, now_ns - due_ns))) {
        pacer->start_ns = due_ns = now_ns;
        pacer->count = 0;
        pacer->late_ns = 0;
    }
    pacer->count++;
    *is_lost = now_ns - due_ns > LOST_AFTER_NS;
    return due_ns;
}

/* The lead falls fast and rises slowly, because a frame that is ready early costs a second sleep.
 */
void pacer_note_read(struct pacer *pacer, int64_t duration_ns)
{
    int64_t lead_ns = pacer->lead_ns;
    pacer->lead_ns = duration_ns < lead_ns ? (lead_ns + duration_ns) / 2
                                           : lead_ns + (duration_ns - lead_ns) / 16;
}
