/* The history of an RGBA line, as rows of coloured terminal cells with the newest on top. */
#pragma once

#include "base/buffer.h"
#include "client/ctl/selection.h"

/* WATERFALL_MOST_LINES includes the empty line and the caption above the rows. */
enum { WATERFALL_ROWS = 12, WATERFALL_MOST_LINES = WATERFALL_ROWS + 2, WATERFALL_SAMPLES = 256 };

/* All zeros is empty. */
struct waterfall {
    const struct cell *source;                       /* NULL if no RGBA line is selected. */
    uint8_t rows[WATERFALL_ROWS][WATERFALL_SAMPLES]; /* Indices into the 256-colour palette. */
    size_t row_count;
};

/* Clears the rows, and follows the selection's first RGBA line. Call it after each selection_make.
 */
void waterfall_reset(struct waterfall *waterfall, const struct selection *selection);

/* Adds the latest frame's line, if there is one. */
void waterfall_add_row(struct waterfall *waterfall);

/* Appends the caption to `text` and the rows to `coloured`, in at most `most_lines` lines together.
 */
void waterfall_append(const struct waterfall *waterfall, size_t columns, size_t most_lines,
                      struct buffer *text, struct buffer *coloured);
