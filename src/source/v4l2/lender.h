/* For io = userptr: which memory to give the driver next, so that each frame lands in the very ring
 * slot in which it will be pushed.
 *
 * The driver fills buffers in the order given. So the one with N ahead of it gets the slot N past
 * the ring's head. Where that slot is not free, it gets a spare buffer instead. A frame that is not
 * pushed leaves those behind it one slot too far on; they are copied back, and one spare buffer
 * closes the rank. The head slot is thus never the driver's when a frame is copied into it.
 *
 * Threads: the ring's producer. */
#pragma once

#include "frame/ring.h"

enum { LENDER_MOST_LOANS = 32 };

struct lender {
    uint8_t *spares; /* One slot's worth for each loan. */
    size_t spare_bytes;
    uint32_t limit;
    uint64_t lent, returned; /* Loan N is the driver's buffer N % limit. */
    uint8_t *loans[LENDER_MOST_LOANS];
};

/* Close it whatever the result; all zeros is closed. */
MUST_USE bool lender_open(struct lender *lender, const struct ring *ring, uint32_t buffer_count,
                          struct error *err);
void lender_close(struct lender *lender);

/* The next loan and its buffer's index, or NULL when `limit` are out. */
uint8_t *lender_lend(struct lender *lender, const struct ring *ring, uint32_t *index);

/* Ends the oldest loan. NULL if that is not the buffer `index`. */
uint8_t *lender_take_back(struct lender *lender, uint32_t index);
