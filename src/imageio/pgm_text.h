/* The pixels of a plain PGM: decimal numbers, with white space and comments between them. It reads
 * from memory, in pieces that may end anywhere. */
#pragma once

#include "imageio/image_header.h"

/* Fill the first two members, with zeros after them. */
struct pgm_text {
    const struct image_header *header;
    uint16_t *values; /* With room for the whole image. */
    size_t count;
    uint32_t number;
    bool has_digits, is_in_comment;
};

/* Stops after the last pixel. A piece of no bytes says that the data has ended, and then
 * PARSE_NEEDS_MORE means that the image is cut short. */
enum parse_result pgm_text_read(struct pgm_text *text, const uint8_t *bytes, size_t count,
                                size_t *used, struct error *err);

/* The length of the white space and comments with which `bytes` start. */
size_t pgm_text_skip(struct pgm_text *text, const uint8_t *bytes, size_t count);
