/* Reads one colour channel of a frame as plain values, of the same depth as its luma. */
#pragma once

#include "frame/frame_ref.h"

enum channel { CHANNEL_LUMA, CHANNEL_RED, CHANNEL_GREEN, CHANNEL_BLUE, CHANNEL_COUNT };

extern const char *const channel_names[CHANNEL_COUNT + 1]; /* To its end at NULL. */

/* The letter of a colour in a format's `order`. */
static inline char channel_letter(enum channel channel)
{
    return "YRGB"[channel];
}

/* Whether every pixel has all three colours. A Bayer pixel has only one. */
static inline bool format_has_channels(const struct pixel_format *format)
{
    return format->model == MODEL_RGB || format->model == MODEL_YUV;
}

/* The same, and the frame has all the planes for them. */
static inline bool frame_has_channels(const struct frame_ref *frame)
{
    return format_has_channels(frame->format) && frame->plane_count > frame->format->chroma_planes;
}

struct channel_reader {
    const struct frame_ref *frame;
    uint32_t width;
    enum channel channel;
    struct frame_plane samples[2]; /* The first of the channel's own; or of U, and of V. */
    uint32_t step;                 /* In samples, from one of those to the next. */
    uint32_t across, down;         /* The pixels that share one. */
    float y, u, v, offset;         /* The value is the weighted sum of these, rounded down. */
    int32_t highest;
};

/* Each channel of a frame that has none is its luma. */
struct channel_reader channel_reader_make(const struct frame_ref *frame, enum channel channel,
                                          uint32_t width);

/* As frame_unpack_run. */
void channel_read(const struct channel_reader *reader, uint32_t x, uint32_t y, uint32_t count,
                  uint8_t *out);

/* As frame_unpack. */
void channel_unpack(const struct frame_ref *frame, enum channel channel, const struct plane *plane,
                    uint8_t *pixels);
