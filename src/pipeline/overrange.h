/* A spot check that the samples are where the format and `shift` say. It looks for values above
 * full scale, for unused low bits, and for swapped bytes. It reads a few rows of every 64th frame,
 * and logs once.
 *
 * Threads: the process thread's, which leaves memory that is not cached to the ring's reader. */
#pragma once

#include "frame/ring_reader.h"
#include "source/source.h"

/* Fill the first member, with zeros after it. */
struct overrange {
    const struct source_info *info;
    uint64_t next_frame;
    atomic_bool is_done;
};

/* Call it before the frames up to `measured` leave the ring. */
void overrange_check(struct overrange *overrange, struct ring_reader *reader, uint64_t measured);
