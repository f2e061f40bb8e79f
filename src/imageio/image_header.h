/* What the readers of image files share: recognising a file's type, and the layout of its frames.
 */
#pragma once

#include "base/error.h"
#include "frame/colorimetry.h"
#include "frame/format.h"
#include "frame/stored_stamp.h"

enum image_container {
    CONTAINER_RAW,
    CONTAINER_PGM,
    CONTAINER_Y4M,
    CONTAINER_VIDEO,
    /* Only stack.h reads the rest. */
    CONTAINER_PNG,
    CONTAINER_TIFF,
    CONTAINER_FITS,
    CONTAINER_JPEG,
    CONTAINER_NPY,
    CONTAINER_COUNT,
};

static inline bool container_needs_decoder(enum image_container container)
{
    return container >= CONTAINER_PNG;
}

struct chroma_layout {
    size_t gap;    /* The bytes between the luma's last row and the first chroma plane. */
    size_t stride; /* 0 if the chroma cannot be read. */
};

/* How the pixels of each frame lie in a file. */
struct image_header {
    uint32_t width, height;
    uint32_t max_value;
    const struct pixel_format *format;  /* As the user knows it. */
    const struct pixel_format *storage; /* Differs for a 16-bit PGM, and for a Y4M with chroma. */
    size_t trailing_bytes;              /* Chroma and alpha planes after the luma. */
    struct chroma_layout chroma;
    enum video_range range;
    bool is_text; /* A plain PGM; see pgm.h. */
    /* Some Y4M writers use another layout with the same header. This is that layout, or 0. */
    size_t quirk_stride, quirk_trailing_bytes;
    struct chroma_layout quirk_chroma;
    double period_ns;           /* Between two frames; 0 if the file states no rate. */
    bool is_clip;               /* Written by roicast; `max_value` is the full scale. */
    uint64_t first_seq;         /* Of a clip. */
    struct stored_stamp stored; /* Of the frame whose header was read last. */
};

enum parse_result { PARSE_DONE, PARSE_NEEDS_MORE, PARSE_FAILED };

/* What a file is used for. */
enum image_use {
    IMAGE_FOR_VALUES,
    IMAGE_AS_SOURCE, /* The only use that takes CONTAINER_VIDEO. */
    IMAGE_AS_MASK,   /* Black must be 0, which in a video it is not. */
    IMAGE_AS_LABELS, /* With a colour table, the indices. */
    IMAGE_AS_BAD_PIXELS,
    IMAGE_AS_FLAT, /* It may have any scale. */
};

/* Whether the image marks pixels, rather than showing light. */
static inline bool image_use_marks(enum image_use use)
{
    return use == IMAGE_AS_MASK || use == IMAGE_AS_LABELS || use == IMAGE_AS_BAD_PIXELS;
}

#define PNG_MAGIC "\x89PNG\r\n\x1a\n"
#define JPEG_MAGIC "\xff\xd8\xff"
/* A plain PGM from an editor that puts a byte-order mark first. */
#define PGM_MARKED_MAGIC "\ufeffP2"

enum { IMAGE_MAGIC_BYTES = 12, PGM_MARK_BYTES = 3 };

/* Tells the container from a file's first IMAGE_MAGIC_BYTES, or from all of a shorter one. Fails
 * for a known type that does not serve that use, so that it is not taken for raw pixels. */
MUST_USE bool image_recognise(const uint8_t *bytes, size_t count, enum image_use use,
                              enum image_container *container, struct error *err);

/* Such as "a PNG image". Only for one that needs a decoder. */
const char *image_container_name(enum image_container container);

/* On PARSE_DONE, `used` is the header's length. */
typedef enum parse_result image_parser(const uint8_t *bytes, size_t count,
                                       struct image_header *header, size_t *used,
                                       struct error *err);

/* For the parsers: checks the size and stores it. */
MUST_USE bool image_set_size(struct image_header *header, unsigned long width, unsigned long height,
                             struct error *err);
