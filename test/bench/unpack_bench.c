/* The C side of unpacking.py. */
#include <string.h>

#include "frame/channel.h"

enum { WIDTH = 1280, HEIGHT = 1024, LARGEST_FRAME_BYTES = WIDTH * HEIGHT * 3 };

size_t bench_unpack(const char *name, unsigned shift, enum channel channel, bool only_copies,
                    const uint8_t *in, uint8_t *out, size_t pool_bytes);

/* Goes once through the pools, and returns the number of frames. */
size_t bench_unpack(const char *name, unsigned shift, enum channel channel, bool only_copies,
                    const uint8_t *in, uint8_t *out, size_t pool_bytes)
{
    const struct pixel_format *format = format_named(name);
    struct plane plane = plane_make(WIDTH, HEIGHT, format_sample_bytes(format));
    size_t frames = pool_bytes / LARGEST_FRAME_BYTES;
    for (size_t at = 0; at < frames * LARGEST_FRAME_BYTES; at += LARGEST_FRAME_BYTES) {
        struct frame_ref frame = {.colorimetry.bits = format->bits - shift};
        frame_set_plane(&frame, format, shift, in + at, format_row_bytes(format, WIDTH));
        frame_add_chroma(&frame, HEIGHT, LARGEST_FRAME_BYTES);
        if (only_copies)
            memcpy(out + at, in + at, (size_t)plane.stride * HEIGHT);
        else if (channel == CHANNEL_LUMA)
            frame_unpack(&frame, &plane, out + at);
        else
            channel_unpack(&frame, channel, &plane, out + at);
    }
    return frames;
}
