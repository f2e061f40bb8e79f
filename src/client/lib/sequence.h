/* Follows `seq` through one run, to find the frames that nobody has accounted for.
 * All zeros is the start of a run. */
#pragma once

#include "base/common.h"

/* Far beyond any real run, and low enough for sums of them. */
#define SEQUENCE_MOST (INT64_C(1) << 61)

struct span {
    uint64_t seq, count;
};

struct sequence {
    uint64_t every;      /* From hello; 0 if the daemon does not say. */
    uint64_t divisor;    /* The greatest that all frames' numbers have. */
    uint64_t next;       /* The first after what is accounted for. */
    bool expects_frames; /* Set it at the start if they are due from 0 on. A frame sets it. */
    unsigned late_count; /* In a row. */
};

/* Whether this was delivered already, or reported as lost. */
bool sequence_is_late(struct sequence *sequence, struct span span);

/* Accounts for a span, and returns what is missing before it: as in the daemon's own
 * gaps, from the first lost multiple of `every` to the last. Its count is 0 if nothing is. */
struct span sequence_advance(struct sequence *sequence, struct span span, bool is_frame);
