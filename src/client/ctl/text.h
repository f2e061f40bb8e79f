/* All that roicastctl prints passes through here, so that no text from the network can put a
 * control sequence on a terminal. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* Appends up to `most_columns` of it, with '?' for what is no printable character. Returns the
 * columns that this took. `out` may be NULL, to measure. */
size_t text_append_cut(struct buffer *out, const char *text, size_t most_columns);

/* As text_append_cut, with no limit. A line feed follows. */
PRINTF_LIKE(2, 3) void text_append_line(struct buffer *out, const char *format, ...);

/* Valid JSON as one line that means the same, with such characters escaped. */
void text_append_json(struct buffer *out, const char *json);

/* The same for JSON that was put together in a buffer, which this frees. */
void text_append_built_json(struct buffer *out, struct buffer *json);

/* A line on standard error, after the program's name. */
PRINTF_LIKE(1, 2) void text_warn(const char *format, ...);

/* Writes it all to standard output, and empties it. */
MUST_USE bool text_flush(struct buffer *out, struct error *err);
