#include "frame/colour_pool.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

/* A plane, as a buffer holds it. */
struct extent {
    size_t row_bytes, rows;
};

static struct extent extent_of(const struct pixel_format *format, const struct plane *plane,
                               size_t index)
{
    size_t row_bytes = format_row_bytes(format, plane->width);
    return index == 0 ? (struct extent){row_bytes, plane->height}
                      : (struct extent){format_chroma_stride(format, row_bytes),
                                        format_chroma_rows(format, plane->height)};
}

static size_t stride_of(struct extent extent)
{
    return round_up(extent.row_bytes, PLANE_ALIGNMENT);
}

bool colour_pool_open(struct colour_pool *pool, const struct pixel_format *format,
                      const struct plane *plane, uint32_t count, struct error *err)
{
    if (format->coding != CODING_ROWS) /* Nothing that a decoder gives is larger. */
        format = format_named("YUV444P");
    *pool = (struct colour_pool){.buffer_bytes = PLANE_ALIGNMENT, .count = count};
    for (size_t i = 0; i <= format->chroma_planes; i++)
        pool->buffer_bytes +=
            stride_of(extent_of(format, plane, i)) * extent_of(format, plane, i).rows;
    const char *what = "the frames' colour";
    return (pool->is_taken = memory_new(count, sizeof *pool->is_taken, what, err)) &&
           (pool->buffers = memory_map_lazily(count * pool->buffer_bytes, what, err));
}

void colour_pool_close(struct colour_pool *pool)
{
    memory_unmap(pool->buffers, pool->count * pool->buffer_bytes);
    free((void *)pool->is_taken);
    *pool = (struct colour_pool){0};
}

static void release(const struct frame_ref *frame)
{
    ((struct colour_pool *)frame->owner)->is_taken[frame->buffer_index] = false;
}

struct frame_ref colour_pool_copy(struct colour_pool *pool, const struct frame_ref *frame,
                                  const struct plane *plane)
{
    struct frame_ref copy = {frame->format, frame->shift, .colorimetry = frame->colorimetry,
                             .release = release, .owner = pool};
    while (atomic_exchange(&pool->is_taken[copy.buffer_index], true))
        copy.buffer_index = (copy.buffer_index + 1) % pool->count;

    uint8_t *out = pool->buffers + copy.buffer_index * pool->buffer_bytes;
    for (size_t i = 0; i < frame->plane_count; i++) {
        struct extent extent = extent_of(frame->format, plane, i);
        frame_add_plane(&copy, out, stride_of(extent));
        for (size_t y = 0; y < extent.rows; y++, out += stride_of(extent))
            memcpy(out, frame->planes[i].data + y * frame->planes[i].stride, extent.row_bytes);
    }
    return copy;
}
