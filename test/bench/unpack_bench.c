/* The C side of unpacking.py. */
#include <string.h>

#include "frame/format.h"

enum { WIDTH = 1280, HEIGHT = 1024, LARGEST_FRAME_BYTES = WIDTH * HEIGHT * 3 };

size_t bench_unpack(const char *name, unsigned shift, bool only_copies, const uint8_t *in,
                    uint8_t *out, size_t pool_bytes);

/* Goes once through the pools, and returns the number of frames. */
size_t bench_unpack(const char *name, unsigned shift, bool only_copies, const uint8_t *in,
                    uint8_t *out, size_t pool_bytes)
{
    const struct pixel_format *format = format_named(name);
    struct plane plane = plane_make(WIDTH, HEIGHT, format_sample_bytes(format));
    size_t frames = pool_bytes / LARGEST_FRAME_BYTES;
    for (size_t at = 0; at < frames * LARGEST_FRAME_BYTES; at += LARGEST_FRAME_BYTES) {
        if (only_copies)
            memcpy(out + at, in + at, (size_t)plane.stride * HEIGHT);
        else
            format_unpack(format, shift, in + at, format_row_bytes(format, WIDTH), &plane,
                          out + at);
    }
    return frames;
}
