#include "frame/frame_ref.h"

void frame_set_plane(struct frame_ref *frame, const struct pixel_format *format, uint32_t shift,
                     const uint8_t *data, size_t stride)
{
    frame->format = format;
    frame->shift = shift;
    frame->planes[0] = (struct frame_plane){data, stride};
    frame->plane_count = 1;
}

void frame_set_unpacked(struct frame_ref *frame, const struct plane *plane, const uint8_t *pixels)
{
    frame_set_plane(frame, format_of_plane(plane), 0, pixels, plane->stride);
}

void frame_add_plane(struct frame_ref *frame, const uint8_t *data, size_t stride)
{
    frame->planes[frame->plane_count++] = (struct frame_plane){data, stride};
}

void frame_add_chroma(struct frame_ref *frame, uint32_t height, size_t size)
{
    const struct pixel_format *format = frame->format;
    struct frame_plane luma = frame->planes[0];
    size_t offset = luma.stride * height;
    size_t chroma_bytes = format_chroma_bytes(format, luma.stride, height);
    if (chroma_bytes == 0 || offset + chroma_bytes > size)
        return;

    for (size_t i = 0; i < format->chroma_planes; i++)
        frame_add_plane(frame, luma.data + offset + i * chroma_bytes / format->chroma_planes,
                        format_chroma_stride(format, luma.stride));
}

void frame_unpack(const struct frame_ref *frame, const struct plane *plane, uint8_t *pixels)
{
    const struct frame_plane *first = &frame->planes[0];
    if (first->data != pixels)
        format_unpack(frame->format, frame->shift, first->data, first->stride, plane, pixels);
}

void frame_unpack_run(const struct frame_ref *frame, uint32_t x, uint32_t y, uint32_t count,
                      uint8_t *out)
{
    const struct frame_plane *first = &frame->planes[0];
    enum packing packing = frame->format->packing;
    unpack_row(packing, frame->shift,
               first->data + y * first->stride + packing_row_bytes(packing, x), count, out);
}

bool frame_is_plain(const struct frame_ref *frame)
{
    const struct frame_plane *first = &frame->planes[0];
    return format_is_plain(frame->format, frame->shift) && !frame->is_uncached &&
           first->stride <= UINT16_MAX &&
           ((uintptr_t)first->data | first->stride) % format_sample_bytes(frame->format) == 0;
}

void frame_release(struct frame_ref *frame)
{
    if (frame->release)
        frame->release(frame);
    frame->release = NULL;
    frame->plane_count = 0;
}
