/* The seq and the capture times that a frame had in a live run, as a clip or a recording stores
 * them. All zeros is a frame without any. */
#pragma once

#include "base/common.h"

struct stored_stamp {
    uint64_t seq;
    int64_t time_us, mono_us;
    bool has_seq;
    bool has_times; /* Only with `has_seq`. */
};
