/* The latest values as a table. ROIs with the same fields and units share a heading. Fields that
 * do not fit side by side continue below, under a new heading. */
#pragma once

#include "base/buffer.h"
#include "client/ctl/selection.h"

/* Appends up to `most` lines from line `first` on, and returns how many the whole table has. Lines
 * that are not shown cost next to nothing. */
size_t table_append(struct buffer *out, const struct selection *selection, size_t columns,
                    size_t first, size_t most);
