#include "source/file/recording_source.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/module.h"
#include "imageio/recording_reader.h"
#include "source/file/series.h"
#include "source/file/settings.h"

struct recording_source {
    struct source base;
    const struct source_settings *settings;
    const struct recording_reader *reader;
    struct series series;
    size_t file_index;
    struct recording_file *file;
    struct recording_header first, header;
    uint64_t next;   /* In this file. */
    uint8_t *pixels; /* NULL if a slot's rows have no padding either. */
};

static enum source_result blame_file(const struct recording_source *source, struct error *err)
{
    if (source->next > 0)
        error_prepend(err, "after %" PRIu64 " frames", source->next);
    error_prepend(err, "%s",
                  source->series.count > 0 ? source->series.paths[source->file_index]
                                           : file_settings_of(source->settings)->path);
    config_place_error(err, source->settings->section, "path");
    return SOURCE_FAILED;
}

static bool open_file(struct recording_source *source, size_t index, struct error *err)
{
    const struct recording_header *first = &source->first, *header = &source->header;
    if (source->file)
        source->reader->close(source->file);
    source->file_index = index;
    source->next = 0;
    if (!(source->file = source->reader->open(source->series.paths[index], &source->header, err)))
        return false;
    if (first->plane.width == 0)
        source->first = *header;
    return (header->plane.width == first->plane.width &&
            header->plane.height == first->plane.height &&
            header->plane.sample_bytes == first->plane.sample_bytes &&
            header->format == first->format && header->full_scale == first->full_scale) ||
           error_set_config(err,
                            "its frames (%ux%u, up to %u) differ in size or format from the first "
                            "file's (%ux%u, up to %u); all must be alike",
                            header->plane.width, header->plane.height, header->full_scale,
                            first->plane.width, first->plane.height, first->full_scale);
}

/* Counts the frames, and finds a file that does not fit before any is measured. */
static bool check_series(struct recording_source *source, struct error *err)
{
    struct source_info *info = &source->base.info;
    struct stored_stamp start, end = {0};
    for (size_t i = 0; i < source->series.count; i++) {
        if (i > 0 && !open_file(source, i, err))
            return false;
        uint64_t count = source->header.frame_count;
        if (count == 0)
            continue;
        if (!source->reader->read(source->file, 0, NULL, &start, err))
            return false;
        if (info->has_file_times && end.has_seq &&
            (start.seq <= end.seq || start.mono_us < end.mono_us))
            return error_set_config(err, "its seq or times go back, so it is of another run than "
                                         "the file before; name one run's files with a pattern");
        if (!source->reader->read(source->file, count - 1, NULL, &end, err))
            return false;
        info->frame_count += count;
    }
    if (info->frame_count == 0)
        return error_set_config(err, "this recording has no frame");
    return source->file_index == 0 || open_file(source, 0, err);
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
    info->has_file_times =
        settings.is_replay || file_settings_of(&settings)->timestamps == TIMESTAMPS_FILE;
    if (info->has_file_times)
        info->timestamp_source = "file";
    return plane->stride == plane->width * plane->sample_bytes ||
           (source->pixels = memory_new(1, plane->bytes, "a frame", err));
}

/* A crash just after a rotation leaves a file with no frame. */
static enum source_result find_frame(struct recording_source *source, struct error *err)
{
    for (size_t tries = 0; source->next == source->header.frame_count; tries++) {
        size_t index = (source->file_index + 1) % source->series.count;
        if (tries == source->series.count ||
            (index == 0 && !file_settings_of(source->settings)->loops))
            return SOURCE_END;
        if (index == source->file_index)
            source->next = 0;
        else if (!open_file(source, index, err))
            return blame_file(source, err);
    }
    return SOURCE_OK;
}

static enum source_result acquire(struct source *base, struct slot_provider *slots,
                                  struct frame_ref *frame, struct error *err)
{
    struct recording_source *source = (struct recording_source *)base;
    const struct plane *plane = &base->info.plane;
    enum source_result result = find_frame(source, err);
    if (result != SOURCE_OK)
        return result;
    uint8_t *slot;
    if (!slots->offer(slots, frame, &slot))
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
    series_free(&source->series);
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

    if (!series_list(&source->series, file_settings_of(settings)->path, err) ||
        !(source->reader = module_load("hdf5", "module_recording_reader", err)) ||
        !open_file(source, 0, err))
        return blame_file(source, err);
    if (!describe(source, &source->first, err))
        return SOURCE_FAILED;
    return check_series(source, err) ? SOURCE_OK : blame_file(source, err);
}
