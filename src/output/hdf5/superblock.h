/* The first bytes of an HDF5 file, which say whether it was closed. The library of Ubuntu 18.04 has
 * no call that tells this, or that corrects `end_address`. */
#pragma once

#include "base/common.h"

/* No chunk is larger, unless it is a single row. */
enum { HDF5_CHUNK_BYTES = 8192 };

/* Version 3, from HDF5's file format specification. */
struct superblock {
    char signature[8];
    uint8_t version, offset_bytes, length_bytes, open_flags;
    uint64_t base_address, extension_address, end_address, root_address;
    uint32_t checksum;
} __attribute__((packed));

/* Reads it. True if it is sound, and the file is being written or was never closed. */
bool superblock_is_left_open(int fd, struct superblock *block);

/* For such a file. False with errno set. */
MUST_USE bool superblock_mark_closed(int fd, struct superblock *block);
