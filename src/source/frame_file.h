/* Reads the frames of a PGM, Y4M or raw file, one after another. Errors name neither the file nor
 * the key; the file source adds them. */
#pragma once

#include "imageio/image_header.h"
#include "source/input.h"

struct frame_file {
    struct input input;
    enum image_container container;
    struct image_header header; /* Of a raw file, the caller fills it after frame_file_begin. */
    size_t stride;
    bool is_header_read; /* Of the frame that comes next. */
    uint16_t
        *text_values; /* A plain PGM is read ahead, since only that shows whether it is whole. */
    size_t text_capacity;
    uint8_t row[PLANE_MAX_SIDE * 4];
};

/* Recognises the container and reads its first header. `input` must be open. */
MUST_USE enum source_result frame_file_begin(struct frame_file *file, struct error *err);

void frame_file_close(struct frame_file *file); /* With its input. */

/* Moves to the next frame's pixels. At SOURCE_END, `is_partial` tells whether one had begun. */
MUST_USE enum source_result frame_file_next(struct frame_file *file, bool *is_partial,
                                            struct error *err);

/* Unpacks them, or with NULL passes over them. SOURCE_END means that the frame is cut short. */
MUST_USE enum source_result frame_file_take(struct frame_file *file, const struct source_info *info,
                                            uint8_t *pixels, struct error *err);

/* What a frame's pixels take in the file. For a plain PGM, the least that they can. */
uint64_t frame_file_frame_bytes(const struct frame_file *file);

/* Whether a regular file has less than that left. */
bool frame_file_is_cut(const struct frame_file *file);
