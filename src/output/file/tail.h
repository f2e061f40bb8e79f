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
    bool lacks_line_feed; /* It ends in a whole JSON message, or a CSV row with all its columns. */
    bool may_be_cut;      /* It is such a row, so nothing shows whether its last number is whole. */
};

enum file_contents { CONTENTS_OTHER, CONTENTS_MESSAGES, CONTENTS_CSV };

/* `fd` reads a regular file of `size` bytes. Both return 0 or an errno. The first tells how the
 * file's first run is written: JSON and binary are both messages. */
MUST_USE int tail_identify(int fd, off_t size, enum file_contents *contents);
MUST_USE int tail_examine(int fd, off_t size, struct tail *tail);
