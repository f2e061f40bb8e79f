/* A regular file in memory, so that its frames are measured where the page cache has them.
 *
 * If another program truncates the file, its lost pages read as zeros, and frame_check fails for
 * the frames that had any. There is one mapping at a time in the process. */
#pragma once

#include <stdatomic.h>
#include <time.h>

#include "frame/frame_ref.h"

/* All zeros is a closed mapping. */
struct mapping {
    uint8_t *bytes;
    size_t size, frame_bytes;
    int fd;
    const char *name;
    bool is_read_once;
    struct timespec written;     /* When the file was last written to before it was mapped. */
    _Atomic size_t intact_bytes; /* Up to the first page that was lost. */
};

/* Set the members from `frame_bytes` to `is_read_once`. A file that cannot be mapped stays closed.
 */
void mapping_open(struct mapping *mapping);
void mapping_close(struct mapping *mapping);

/* Returns the frame at `offset`, and gives `frame` the calls that go with it. NULL if that frame
 * has to be read: it is not mapped, or the file has been written to, and so may change under a
 * reader. */
const uint8_t *mapping_find(struct mapping *mapping, uint64_t offset, struct frame_ref *frame);
