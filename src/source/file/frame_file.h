/* Reads the frames of a PGM, Y4M or raw file, one after another. Errors name neither the file nor
 * the key; the file source adds them. */
#pragma once

#include "imageio/image_header.h"
#include "source/file/input.h"
#include "source/file/mapping.h"

struct frame_file {
    struct input input;
    enum image_container container;
    struct image_header header; /* Of a raw file, the caller fills it after frame_file_begin. */
    size_t stride;
    bool is_header_read; /* Of the frame that comes next. */
    /* A plain PGM is read ahead, because only that shows whether it is complete. */
    uint16_t *text_values;
    size_t text_capacity;
    uint8_t *packed;   /* A frame that is read, but not into the slot. */
    uint8_t *trailing; /* The planes after the luma of a frame that is read. */
    bool avoids_slot;  /* The next frame is copied on, and a pinned slot may be slow to read. */
    struct mapping mapping;
};

/* Recognises the container and reads its first header. `input` must be open. */
MUST_USE enum source_result frame_file_begin(struct frame_file *file, struct error *err);

/* Call it once before the first frame_file_read, with the mapping's `name` and `is_read_once` set.
 */
MUST_USE bool frame_file_prepare(struct frame_file *file, const struct source_info *info,
                                 struct error *err);

void frame_file_close(struct frame_file *file); /* Also closes `input`. */

/* Moves to the next frame's pixels. At SOURCE_END, `is_partial` tells whether one had begun. */
MUST_USE enum source_result frame_file_next(struct frame_file *file, bool *is_partial,
                                            struct error *err);

/* Points `frame` at the planes: in the mapping, or else read into buffers and `slot`. Skips the
 * frame if `slot` is NULL. SOURCE_END means that the frame is cut short. */
MUST_USE enum source_result frame_file_read(struct frame_file *file, const struct source_info *info,
                                            uint8_t *slot, struct frame_ref *frame,
                                            struct error *err);

/* The bytes of one frame's pixels in the file. For a plain PGM, the fewest possible. */
uint64_t frame_file_frame_bytes(const struct frame_file *file);

/* Whether a regular file has less than one frame left. */
bool frame_file_is_cut(const struct frame_file *file);
