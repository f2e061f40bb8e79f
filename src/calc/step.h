/* One operation of a program, and the loop that runs them. Null is NaN throughout.
 *
 * Threads: steps_run is real-time. */
#pragma once

#include "calc/expression.h"
#include "calc/window.h"

/* A field of `count` ROIs, which are `stride` bytes apart in the record. */
struct cells {
    uint32_t offset, count, stride;
    bool is_integer;
};

struct step {
    enum operation operation;
    uint32_t result, left, right; /* Indices of values. */
    uint32_t destination;         /* Unless 0, the offset in the record that gets the result too. */
    union {
        struct cells cells;
        struct window *window;
    };
};

/* An OP_PLUS step copies its operand. */
void steps_run(const struct step *steps, size_t count, double *values, uint8_t *record);
