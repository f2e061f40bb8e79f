/* For the targets that read image files. */
#pragma once

#include "imageio/image_header.h"

/* Reads the bytes as a source from a file, as one from a pipe that gives them in pieces, and as a
 * picture. All three must agree, and a file that plays must repeat. `parser` is that of their
 * header, or NULL for raw frames. */
void images_read(const uint8_t *data, size_t size, image_parser *parser);
