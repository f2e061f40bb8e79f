#include "alarm/clip_buffer.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

/* Short clips of small frames can come in bursts of many. */
#define FEWEST_BYTES (4 * MIB)
enum { MOST_SPARE_FRAMES = 256 };

static uint32_t capacity_for(const struct clip_spec *spec)
{
    size_t spare = MIN(FEWEST_BYTES / y4m_frame_bytes(&spec->format), MOST_SPARE_FRAMES);
    return MAX(2 * (spec->before + 1 + spec->after), (uint32_t)spare);
}

size_t clip_buffer_bytes(const struct clip_spec *spec)
{
    return capacity_for(spec) * y4m_frame_bytes(&spec->format);
}

bool clip_buffer_check(const struct clip_spec *spec, struct error *err)
{
    return memory_check(clip_buffer_bytes(spec), "two such clips", err);
}

struct clip_buffer *clip_buffer_create(const struct clip_spec *spec, struct error *err)
{
    struct clip_buffer *buffer = memory_new(1, sizeof *buffer, "the clips", err);
    if (!buffer)
        return NULL;
    *buffer = (struct clip_buffer){1, *spec, capacity_for(spec)};
    if ((buffer->frames = memory_map(clip_buffer_bytes(spec), "two such clips", err)) &&
        (buffer->stamps = memory_new(buffer->capacity, sizeof *buffer->stamps, "the clips", err)) &&
        (buffer->pending = memory_new(buffer->capacity, sizeof *buffer->pending, "the clips", err)))
        return buffer;
    clip_buffer_release(buffer);
    return NULL;
}

struct clip_buffer *clip_buffer_hold(struct clip_buffer *buffer)
{
    buffer->references++;
    return buffer;
}

void clip_buffer_release(struct clip_buffer *buffer)
{
    if (!buffer || --buffer->references > 0)
        return;
    memory_unmap(buffer->frames, clip_buffer_bytes(&buffer->spec));
    free(buffer->stamps);
    free(buffer->pending);
    free(buffer);
}

bool clip_buffer_is_for(const struct clip_buffer *buffer, const struct clip_spec *spec)
{
    const struct clip_spec *own = &buffer->spec;
    return own->before == spec->before && own->after == spec->after &&
           own->quota_bytes == spec->quota_bytes && own->format.fps == spec->format.fps &&
           strcmp(own->folder, spec->folder) == 0;
}

uint8_t *clip_buffer_frame(const struct clip_buffer *buffer, uint64_t position)
{
    return buffer->frames + position % buffer->capacity * y4m_frame_bytes(&buffer->spec.format);
}
