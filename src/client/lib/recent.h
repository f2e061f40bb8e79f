/* The latest few of some numbers, by which a repeated datagram is known. All zeros is empty. */
#pragma once

#include "base/common.h"

struct recent {
    uint64_t values[64];
    uint64_t count;
};

static inline void recent_add(struct recent *recent, uint64_t value)
{
    recent->values[recent->count++ % COUNT_OF(recent->values)] = value;
}

static inline bool recent_has(const struct recent *recent, uint64_t value)
{
    for (size_t i = 0; i < MIN(recent->count, COUNT_OF(recent->values)); i++) {
        if (recent->values[i] == value)
            return true;
    }
    return false;
}
