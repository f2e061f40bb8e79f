/* JSON values. The `put` functions write at `out`, add no NUL and return the new end; they are
 * the hot path of the JSON encoding, where printf would cost more than the measuring. */
#pragma once

#include "base/buffer.h"

/* The longest number, as in -1.23456789012e-308 or the 20 digits of a uint64_t. */
enum { JSON_NUMBER_BYTES = 20 };

/* Numbers and keys are written a word at a time, so this much after their end must be writable. */
enum { JSON_SLACK_BYTES = 16 };

char *json_put_unsigned(char *out, uint64_t value);
char *json_put_signed(char *out, int64_t value);

/* Twelve significant digits, and whole numbers below 10^15 exactly. Always with a point or an
 * exponent, so that typed readers see a float. NaN and infinity are `null`. */
char *json_put_real(char *out, double value);

/* With the quotes. */
char *json_put_base64(char *out, const uint8_t *bytes, size_t count);
size_t json_base64_bytes(size_t count);

/* NULL is `null`. Bytes that are not UTF-8 become U+FFFD. */
void json_append_string(struct buffer *out, const char *text);
