/* A growing run of bytes. When memory runs out, `has_failed` is set and further appends do
 * nothing, so a writer checks once at its end. All zeros is an empty buffer. */
#pragma once

#include <stdio.h>

#include "base/common.h"

struct buffer {
    char *data; /* Followed by a NUL after each append. */
    size_t size, capacity;
    bool has_failed;
};

void buffer_free(struct buffer *buffer);
void buffer_clear(struct buffer *buffer); /* Keeps the memory. */

/* Room for `bytes` at the end, or NULL. The caller adds what it used to `size`. */
MUST_USE char *buffer_reserve(struct buffer *buffer, size_t bytes);

void buffer_append(struct buffer *buffer, const void *bytes, size_t count);
PRINTF_LIKE(2, 3) void buffer_printf(struct buffer *buffer, const char *format, ...);

/* The contents as a string; empty if there are none. */
const char *buffer_text(const struct buffer *buffer);

/* Calls `print` with a stdio stream that appends to the buffer. Any failure shows in `has_failed`,
 * whereas open_memstream drops text when memory runs out and still reports success. */
void buffer_print_with(struct buffer *buffer, void (*print)(const void *subject, FILE *out),
                       const void *subject);
