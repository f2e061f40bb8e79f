#include "pipeline/ledger.h"

#include <assert.h>

bool ledger_take_gap(struct ledger *ledger, const uint64_t lost[CAPTURE_CAUSE_COUNT],
                     struct gap *gap)
{
    for (size_t cause = 0; cause < CAPTURE_CAUSE_COUNT; cause++) {
        if (lost[cause] <= ledger->lost[cause])
            continue;
        *gap = (struct gap){ledger->next_seq, lost[cause] - ledger->lost[cause],
                            (enum gap_cause)cause};
        ledger->lost[cause] = lost[cause];
        ledger->next_seq += gap->count;
        return true;
    }
    return false;
}

void ledger_take_frame(struct ledger *ledger, uint64_t seq)
{
    assert(seq == ledger->next_seq);
    ledger->next_seq = seq + 1;
    ledger->frames++;
}
