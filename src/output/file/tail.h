/* How a file of results ends. A daemon that is killed inside a write leaves the first part of a
 * record, which a reader would take for a wrong number, or for the start of the next run.
 *
 * Only a file that has a hello or a CSV header near its start counts as ours. Its runs may differ
 * in encoding. However long it is, only its end is read. */
#pragma once

#include <sys/types.h>

#include "base/common.h"

struct tail {
    size_t torn_bytes;    /* The length of an unfinished record of ours at the end, or 0. */
    bool lacks_line_feed; /* It ends in a whole JSON message with no line feed. */
};

/* `fd` reads a regular file of `size` bytes. Returns 0 or an errno. */
MUST_USE int tail_examine(int fd, off_t size, struct tail *tail);
