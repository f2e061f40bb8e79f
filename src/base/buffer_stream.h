/* A stdio stream that appends to a buffer. open_memstream drops what it finds no memory for, and
 * still reports success. */
#pragma once

#include <stdio.h>

#include "base/buffer.h"

/* Calls `print` with such a stream. Any failure shows in `buffer->has_failed`. */
void buffer_print_with(struct buffer *buffer, void (*print)(const void *subject, FILE *out),
                       const void *subject);
