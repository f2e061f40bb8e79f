/* Files of results, made by the daemon's own encoders, for the tests of how they end. */
#pragma once

#include "wire/message.h"

enum { SMALL_RECORD_BYTES = 48 };

/* Appends a hello, a frame or a gap. Only the binary encoding shows `pixels`, which are put at the
 * record's end, and may be NULL. */
void results_file_add(struct buffer *file, enum encoding encoding, enum message_type type,
                      uint32_t record_bytes, const struct buffer *pixels);

/* A hello and so many small frames. The caller frees it. */
struct buffer results_file_run(enum encoding encoding, size_t frame_count);

/* Whether the last record, which begins at `start`, is to be kept and ended if the file is cut to
 * `size`: a message that lacks only its line feed, or a row that has all its columns. */
bool results_file_is_open(const struct buffer *file, size_t start, size_t size,
                          enum encoding encoding);
