/* Writes a snapshot as PGM, PNG or TIFF. The values stay as they are, in 8 or 16 bits. */
#pragma once

#include "base/common.h"

struct snapshot;

/* Returns 0 or an errno. */
typedef int picture_writer(int fd, const struct snapshot *snapshot);

struct snapshot {
    const uint8_t *bytes; /* A binary PGM. */
    size_t size, header_bytes;
    unsigned long width, height, maxval;
    picture_writer *write;
};

/* By the extension. NULL for that of another type of image; any other name gives PGM. */
picture_writer *picture_writer_for(const char *path);
