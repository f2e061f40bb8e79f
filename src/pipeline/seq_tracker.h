/* Accounts for every sequence number: each is delivered once, as a frame or inside a gap.
 *
 * Only totals of lost frames travel with a frame. So where frames between two delivered ones were
 * lost for both causes, the counts are exact, and the camera's are put first. */
#pragma once

#include "wire/message.h"

/* All zeros is the start of a run. */
struct seq_tracker {
    uint64_t next_seq;
    uint64_t frames;
    uint64_t lost[CAPTURE_CAUSE_COUNT];
};

/* Books one gap by which the totals in `lost` are ahead of the tracker. Call until false. */
MUST_USE bool seq_tracker_take_gap(struct seq_tracker *tracker,
                                   const uint64_t lost[CAPTURE_CAUSE_COUNT], struct gap *gap);

void seq_tracker_take_frame(struct seq_tracker *tracker, uint64_t seq);
