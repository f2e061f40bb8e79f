#include "pipeline/seq_tracker.h"

#include <assert.h>

bool seq_tracker_take_gap(struct seq_tracker *tracker, const uint64_t lost[CAPTURE_CAUSE_COUNT],
                          struct gap *gap)
{
    for (size_t cause = 0; cause < CAPTURE_CAUSE_COUNT; cause++) {
        if (lost[cause] <= tracker->lost[cause])
            continue;
        *gap = (struct gap){tracker->next_seq, lost[cause] - tracker->lost[cause],
                            (enum gap_cause)cause};
        tracker->lost[cause] = lost[cause];
        tracker->next_seq += gap->count;
        return true;
    }
    return false;
}

void seq_tracker_take_frame(struct seq_tracker *tracker, uint64_t seq)
{
    assert(seq == tracker->next_seq);
    tracker->next_seq = seq + 1;
    tracker->frames++;
}
