/* How the file source reads the raw frames of a recording, through the HDF5 module.
 *
 * Threads: one at a time. Every call blocks. */
#pragma once

#include "base/error.h"
#include "frame/colorimetry.h"
#include "frame/format.h"
#include "frame/stored_stamp.h"

#define HDF5_MAGIC "\211HDF\r\n\032\n"

/* Its frames are already unpacked and shifted. */
struct recording_header {
    struct plane plane;
    uint64_t frame_count;              /* When it was opened. */
    const struct pixel_format *format; /* The camera's; NULL if this build does not know it. */
    uint32_t bits, full_scale;
    enum video_range range;
};

struct recording_file;

/* The module exports one as `module_recording_reader`. */
struct recording_reader {
    /* Also a file that is being written, or was never closed. */
    struct recording_file *(*open)(const char *path, struct recording_header *header,
                                   struct error *err);
    /* The rows in `pixels` have no padding. With NULL it reads only the stamp. */
    bool (*read)(struct recording_file *file, uint64_t index, uint8_t *pixels,
                 struct stored_stamp *stamp, struct error *err);
    void (*close)(struct recording_file *file);
};
