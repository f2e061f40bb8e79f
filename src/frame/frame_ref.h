/* A reference to one frame, in the memory where its source has it: a driver's buffer, a buffer of
 * the source's own, or a slot of the ring. The samples are still in the source's format.
 *
 * Ownership: the planes are valid and unchanged until frame_release, which must be called once.
 *            A reference may be moved by copying the struct.
 * Threads:   any thread may read the planes, and any may release the reference. */
#pragma once

#include "base/error.h"
#include "frame/colorimetry.h"
#include "frame/format.h"
#include "frame/stored_stamp.h"

enum { FRAME_MAX_PLANES = 3 };

struct frame_plane {
    const uint8_t *data;
    size_t stride; /* In bytes. */
};

struct frame_ref {
    const struct pixel_format *format; /* Of the planes, so never a compressed one. */
    uint32_t shift;                    /* Still to be applied to each sample. */
    /* The luma, or the only plane, comes first. Chroma planes follow in the format's order, if the
     * source has them in memory. A frame that is dropped or damaged may have no planes. */
    struct frame_plane planes[FRAME_MAX_PLANES];
    uint32_t plane_count;
    struct colorimetry colorimetry; /* A source need not set it: the pipeline copies its info's. */
    bool is_uncached; /* The processor may read the planes slowly, so read them once, in bulk. */

    int64_t mono_ns;      /* The capture time. */
    int64_t file_ns;      /* The time that its file gives it, counted from any start. */
    uint64_t lost_before; /* Frames that never arrived since the previous one. */
    bool is_damaged;
    /* Set by a source whose file has it. A replay takes the seq. With `has_file_times`, the times
     * count in place of `file_ns`. */
    struct stored_stamp stored;

    /* NULL if the source has nothing to take back. The last two members are for its use. */
    void (*release)(const struct frame_ref *frame);
    /* NULL unless another program can take the planes away, as by truncating a mapped file. */
    bool (*check)(const struct frame_ref *frame, struct error *err);
    void *owner;
    uint32_t buffer_index;
};

/* Makes `frame` refer to one plane. */
void frame_set_plane(struct frame_ref *frame, const struct pixel_format *format, uint32_t shift,
                     const uint8_t *data, size_t stride);

/* Makes `frame` refer to unpacked values, which lie at `pixels` in the layout of `plane`. */
void frame_set_unpacked(struct frame_ref *frame, const struct plane *plane, const uint8_t *pixels);

/* Adds a chroma plane that lies anywhere. They are added in the format's `order`. */
void frame_add_plane(struct frame_ref *frame, const uint8_t *data, size_t stride);

/* Adds the chroma planes that follow the first plane in one buffer of `size` bytes. Adds none if
 * the format has none, or if the buffer does not hold them whole. */
void frame_add_chroma(struct frame_ref *frame, uint32_t height, size_t size);

/* Writes the frame's values to `pixels`. Does nothing if the frame is already there. */
void frame_unpack(const struct frame_ref *frame, const struct plane *plane, uint8_t *pixels);

/* The same for `count` pixels of one row. `x` is a multiple of 4, so no packed group is cut. */
void frame_unpack_run(const struct frame_ref *frame, uint32_t x, uint32_t y, uint32_t count,
                      uint8_t *out);

/* Whether kernels can read the first plane as it is. */
bool frame_is_plain(const struct frame_ref *frame);

/* Call it after reading the planes. False if what was read may not be the frame. */
static inline bool frame_check(const struct frame_ref *frame, struct error *err)
{
    return !frame->check || frame->check(frame, err);
}

/* Gives the memory back to the source. The reference then has no planes. */
void frame_release(struct frame_ref *frame);
