/* Frames and gaps as rows of CSV, for a layout that has no array fields. Check `out->has_failed`
 * afterwards. */
#pragma once

#include "wire/message.h"

#define CSV_HEADER_START "seq,time_us,mono_us,gap_count,gap_cause"

void csv_append_header(const struct wire_layout *layout, struct buffer *out);
void csv_append_frame(struct frame_record frame, struct buffer *out);

size_t csv_count_cells(const struct wire_layout *layout);

/* With that many empty cells, so that all rows are equally long. */
void csv_append_gap(struct gap gap, size_t cell_count, struct buffer *out);
