#include "source/file/recording_source.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/module.h"
#include "imageio/recording_reader.h"
#include "source/file/settings.h"

struct recording_source {
    struct source base;
    const struct source_settings *settings;
    const struct recording_reader *reader;
    struct recording_file *file;
    uint64_t next;
    uint8_t *pixels; /* NULL if a slot's rows have no padding either. */
};

static enum source_result blame_file(const struct recording_source *source, struct error *err)
{
    if (source->next > 0)
        error_prepend(err, "after %" PRIu64 " frames", source->next);
    error_prepend(err, "%s", file_settings_of(source->settings)->path);
    config_place_error(err, source->settings->section, "path");
    return SOURCE_FAILED;
}

/* Of a format, only the order of a mosaic still matters. */
static const struct pixel_format *format_of(const struct recording_header *header,
                                            const struct pixel_format *given)
{
    const struct pixel_format *formats[] = {header->format, given};
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        if (formats[i] && formats[i]->model == MODEL_BAYER &&
            format_sample_bytes(formats[i]) == header->plane.sample_bytes)
            return formats[i];
    }
    return format_of_plane(&header->plane);
}

static bool describe(struct recording_source *source, const struct recording_header *header,
                     struct error *err)
{
    struct source_settings settings = *source->settings;
    const struct plane *plane = &header->plane;
    if (settings.size.width > 0 &&
        (settings.size.width != plane->width || settings.size.height != plane->height))
        return config_fail(err, settings.section, "size",
                           "%s holds frames of %ux%u; correct the key or remove it",
                           file_settings_of(&settings)->path, plane->width, plane->height);

    struct source_info *info = &source->base.info;
    settings.shift = 0;
    settings.full_scale = settings.full_scale > 0 ? settings.full_scale : header->full_scale;
    if (!source_describe(&settings, format_of(header, settings.format),
                         (struct config_size){plane->width, plane->height},
                         (1U << header->bits) - 1, info, err))
        return false;
    source_state_colorimetry(&settings, MATRIX_UNSTATED, header->range, info);
    info->frame_count = header->frame_count;
    info->has_file_times =
        settings.is_replay || file_settings_of(&settings)->timestamps == TIMESTAMPS_FILE;
    if (info->has_file_times)
        info->timestamp_source = "file";
    return plane->stride == plane->width * plane->sample_bytes ||
           (source->pixels = memory_new(1, plane->bytes, "a frame", err));
}

static enum source_result acquire(struct source *base, struct slot_provider *slots,
                                  struct frame_ref *frame, struct error *err)
{
    struct recording_source *source = (struct recording_source *)base;
    const struct plane *plane = &base->info.plane;
    if (source->next == base->info.frame_count && file_settings_of(source->settings)->loops)
        source->next = 0;
    uint8_t *slot;
    if (source->next == base->info.frame_count || !slots->offer(slots, frame, &slot))
        return SOURCE_END;
    uint8_t *pixels = slot && source->pixels ? source->pixels : slot;
    if (!source->reader->read(source->file, source->next, pixels, &frame->stored, err))
        return blame_file(source, err);
    source->next++;
    frame_set_plane(frame, format_of_plane(plane), 0, pixels,
                    (size_t)plane->width * plane->sample_bytes);
    return SOURCE_OK;
}

static void close_source(struct source *base)
{
    struct recording_source *source = (struct recording_source *)base;
    if (source->file)
        source->reader->close(source->file);
    free(source->pixels);
    free(source);
}

enum source_result recording_source_open(const struct source_settings *settings,
                                         struct source **opened, struct error *err)
{
    static const struct source_type type = {.acquire = acquire, .close = close_source};
    struct recording_source *source = memory_new(1, sizeof *source, "the file source", err);
    if (!source)
        return SOURCE_FAILED;
    *opened = &source->base;
    source->base.delegate = &type;
    source->settings = settings;

    struct recording_header header;
    if (!(source->reader = module_load("hdf5", "module_recording_reader", err)) ||
        !(source->file = source->reader->open(file_settings_of(settings)->path, &header, err)))
        return blame_file(source, err);
    return describe(source, &header, err) ? SOURCE_OK : SOURCE_FAILED;
}
