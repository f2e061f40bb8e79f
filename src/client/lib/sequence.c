#include "client/lib/sequence.h"

/* Otherwise one datagram with a damaged number would make all that follow it late. */
enum { MOST_LATE_IN_A_ROW = 256 };

static uint64_t common_divisor(uint64_t first, uint64_t second)
{
    while (second > 0) {
        uint64_t rest = first % second;
        first = second;
        second = rest;
    }
    return first;
}

bool sequence_is_late(struct sequence *sequence, struct span span)
{
    return span.seq < sequence->next && sequence->late_count++ < MOST_LATE_IN_A_ROW;
}

struct span sequence_advance(struct sequence *sequence, struct span span, bool is_frame)
{
    if (is_frame)
        sequence->divisor = common_divisor(span.seq, sequence->divisor);
    /* `every` divides the divisor, so going by that in its place invents no loss. */
    uint64_t step = sequence->every > 0 ? sequence->every : sequence->divisor;

    /* An output may send gaps and no frames, and then the room between gaps is no loss. */
    struct span missing = {0};
    if (sequence->expects_frames && step > 0 && span.seq > sequence->next) {
        uint64_t first = (sequence->next + step - 1) / step * step;
        uint64_t last = (span.seq - 1) / step * step;
        missing = (struct span){first, first <= last ? last + 1 - first : 0};
    }
    sequence->expects_frames = sequence->expects_frames || is_frame;
    sequence->next = span.seq + span.count;
    sequence->late_count = 0;
    return missing;
}
