/* A frame's tiles, in runs that are each worth handing to another thread. */
#pragma once

#include "roi/plan.h"

struct share {
    enum pass pass;
    struct tile_range tiles;
};

/* All zeros is none. Release `list` with free(). */
struct shares {
    struct share *list; /* In the order of the passes. */
    size_t count, capacity;
    size_t correction_count; /* The first so many, which all the others must wait for. */
};

MUST_USE bool shares_find(struct shares *shares, const struct plan *plan, struct error *err);
