#include "pipeline/pacer.h"

#include "base/clock.h"

#define LOST_AFTER_NS NS_PER_S
#define STREAM_SLACK_NS (100 * NS_PER_MS)

int64_t pacer_next(struct pacer *pacer, int64_t now_ns, bool *is_lost)
{
    int64_t due_ns = pacer->start_ns + (int64_t)((double)pacer->count * NS_PER_S / pacer->fps);
    if (pacer->count == 0 || (pacer->is_stream && now_ns - due_ns > STREAM_SLACK_NS)) {
        pacer->start_ns = due_ns = now_ns;
        pacer->count = 0;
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
