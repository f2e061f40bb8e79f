/* Loads a text file as UTF-8, from UTF-8 or UTF-16, with or without a byte-order mark. */
#pragma once

#include "base/buffer.h"
#include "config/words.h"

/* Reads little more than `max_bytes`, so that the caller can tell a file that is too large by its
 * size. The text holds no NUL. Free `text` whatever the result. */
MUST_USE bool text_file_load(const char *path, size_t max_bytes, struct buffer *text,
                             struct error *err);

/* Adds to an error about `text` that it is not UTF-8, if so. Saved as "ANSI", a no-break space or a
 * typographic quote is a byte that no message can show. */
void text_file_blame_encoding(struct slice text, struct error *err);
