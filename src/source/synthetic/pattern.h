/* What the synthetic source shows. A pattern is drawn on a canvas that is larger than the frame. */
#pragma once

#include "config/key.h"

/* `x` and `y` count from the top left corner of a frame that lies in the middle of the canvas. */
struct pattern {
    const char *name;
    bool stays_in_cells; /* It moves by one pixel, and not by an eighth of the frame. */
    /* Whatever depends on the column alone, worked out once. */
    double (*of_column)(double x, struct config_size frame);
    /* Fills `levels` with the row's brightness, from 0 to 1. */
    void (*draw_row)(double y, struct config_size frame, const double *columns, size_t count,
                     double *levels);
    /* Optional: red, green and blue in that column, which multiply the brightness. */
    const double *(*tint)(double x, struct config_size frame);
};

/* The table, to its end at NULL. */
const struct pattern *pattern_at(size_t index);
