/* UTF-8, without regard to the locale. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* Decodes the character that starts the NUL-terminated `text`. Returns its length in bytes, or 0
 * if the bytes are not valid UTF-8. */
size_t utf8_decode(const char *text, uint32_t *character);

/* The text after its byte-order mark, if it has one. */
const char *utf8_skip_mark(const char *text);

/* Whether the text is valid, and has no line break or other character below the space. */
bool utf8_is_one_line(const char *text);
