/* PGM files, binary and plain. Everything here reads from memory and does no I/O. */
#pragma once

#include "imageio/image_header.h"

image_parser pgm_parse_header;

/* Reads the pixels of a plain PGM: decimal numbers, with white space and comments between them. The
 * text may come in pieces that end anywhere. Set `header` and `values`, and zero the rest. */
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
