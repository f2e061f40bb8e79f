/* Reads JSON where it lies. No tree is built, so a frame costs no allocation, and no text can ask
 * for more memory than it takes itself.
 *
 * A scan is a place in the text, and may be copied. After a fault `has_failed` stays set and every
 * call fails, so a reader checks once at its end. */
#pragma once

#include "base/common.h"

struct scan {
    const char *at, *end;
    bool is_first; /* No comma comes before the next member or item. */
    bool has_failed;
};

struct scan scan_start(const char *text, size_t size);

/* Whether the text is one value and nothing else. */
bool scan_is_valid(struct scan scan);

/* The value at a path of keys, such as "latency_us.total". A failed scan if there is none. */
struct scan scan_find(struct scan scan, const char *path);

/* Goes into an object or an array; `bracket` is '{' or '['. Each scan_member or scan_item then
 * stops before a value, which the caller must read or skip, and is false after the last. A key that
 * does not fit is given as empty. */
bool scan_enter(struct scan *scan, char bracket);
bool scan_member(struct scan *scan, char *key, size_t key_size);
bool scan_item(struct scan *scan);

/* Takes a null if that comes next, and is no fault if it does not. */
bool scan_null(struct scan *scan);

bool scan_skip(struct scan *scan);
bool scan_integer(struct scan *scan, int64_t *value);
bool scan_real(struct scan *scan, double *value);

/* False, but no fault, for a string that does not fit or holds a NUL; `text` is then empty. Decoded
 * and with its NUL, a string is shorter than it is in JSON. */
bool scan_string(struct scan *scan, char *text, size_t size);

/* What does not fit in `size` bytes is passed over. */
bool scan_base64(struct scan *scan, uint8_t *bytes, size_t size);

/* The member at `path`, if it is there and of that sort. */
bool scan_integer_at(struct scan scan, const char *path, int64_t low, int64_t high, int64_t *value);
bool scan_string_at(struct scan scan, const char *path, char *text, size_t size);
