/* One rule's room for the frames of its clips, on their way from the ring to the disk: a circle
 * that takes two whole clips. Clips that overlap share their frames. Frames are at positions that
 * count from 0 for ever.
 *
 * Threads:   the process thread fills it, and the clip writer reads what it is told of.
 * Ownership: counted, by any thread. A reel outlives a reload that leaves its order as it was, and
 *            any reload while it has work in hand. */
#pragma once

#include <limits.h>
#include <stdatomic.h>
#include <sys/queue.h>

#include "config/document.h"
#include "imageio/y4m_clip.h"

struct reel_order {
    char rule[CONFIG_NAME_BYTES + 1], folder[PATH_MAX];
    uint32_t before, after;
    uint64_t quota_bytes;
    struct film film;
};

/* A clip that is not whole yet. Frames are named by the ring's item numbers. */
struct take {
    uint64_t first, end;
    uint64_t seq; /* This and the next are the raising frame's. */
    int64_t unix_ns;
};

struct reel {
    _Atomic size_t references;
    struct reel_order order;
    uint32_t capacity;
    uint8_t *frames;
    uint64_t *seqs;

    /* The recorder's. */
    LIST_ENTRY(reel) link;
    struct take *takes; /* A circle of `capacity`. */
    uint64_t takes_begun, takes_ended;
    uint64_t run_first; /* The frames from here up to `next_frame` end at `next_position`. */
    uint64_t next_frame, next_position;
    uint32_t next_row;
};

size_t reel_bytes(const struct reel_order *order);
MUST_USE bool reel_check(const struct reel_order *order, struct error *err); /* Its memory. */
MUST_USE struct reel *reel_create(const struct reel_order *order, struct error *err);
struct reel *reel_hold(struct reel *reel);
void reel_release(struct reel *reel); /* Accepts NULL. */

bool reel_is_for(const struct reel *reel, const struct reel_order *order);

/* Its rows have no padding. */
uint8_t *reel_frame(const struct reel *reel, uint64_t position);
