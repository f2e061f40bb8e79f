#include "source/file/stack_source.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "source/file/series.h"
#include "source/file/settings.h"

struct stack_source {
    struct source base;
    const struct source_settings *settings;
    struct series series;
    size_t file_index;
    struct stack stack;
    struct page first;
    const struct pixel_format *storage; /* Of `pixels`. */
    double period_ns;
    struct value_policy policy;
    struct samples samples, values;
    const uint8_t *pixels; /* In one of those two; NULL until the present page is decoded. */
    uint64_t frame_count;  /* Delivered or skipped, in all passes of a loop. */
    bool is_still;         /* A loop has only one picture, which stays decoded. */
};

static enum source_result blame_file(const struct stack_source *source, struct error *err)
{
    if (source->stack.page_index > 0)
        error_prepend(err, "after %" PRIu64 " frames", source->stack.page_index);
    error_prepend(err, "%s",
                  source->series.count > 0 ? source->series.paths[source->file_index]
                                           : file_settings_of(source->settings)->path);
    config_place_error(err, source->settings->section, "path");
    return SOURCE_FAILED;
}

static uint32_t max_value_of(const struct stack_source *source, const struct page *page)
{
    return sample_range_is_set(source->policy.range) ? UINT16_MAX : page->max_value;
}

static const struct pixel_format *storage_of(const struct stack_source *source,
                                             const struct page *page)
{
    bool is_wide = max_value_of(source, page) > UINT8_MAX;
    if (page->channels >= 3)
        return format_named(is_wide ? "RGB48" : "RGB24");
    return format_named(is_wide ? "Y16" : "GREY");
}

static bool decode(struct stack_source *source, struct error *err)
{
    const struct page *page = &source->stack.page;
    if (!stack_read(&source->stack, &source->samples, err))
        return false;
    size_t value_bytes = format_sample_bytes(source->storage);
    if (page_has_plain_type(page) && page->sample_bytes == value_bytes && page->channels % 2 == 1 &&
        !sample_range_is_set(source->policy.range)) {
        source->pixels = source->samples.bytes;
        return true;
    }

    size_t bytes = (size_t)format_row_bytes(source->storage, page->width) * page->height;
    if (!samples_reserve(&source->values, bytes, err))
        return false;
    source->pixels = source->values.bytes;
    struct value_survey survey = values_convert(page, source->samples.bytes, source->policy.range,
                                                value_bytes, source->values.bytes);
    return values_accept(&source->policy, &source->stack, survey, err);
}

static bool open_file(struct stack_source *source, size_t index, struct error *err)
{
    stack_close(&source->stack);
    source->file_index = index;
    const char *path = source->series.paths[index];
    return stack_open(&source->stack, strcmp(path, "-") == 0 ? "/dev/stdin" : path, IMAGE_AS_SOURCE,
                      err);
}

static bool check_alike(const struct stack_source *source, struct error *err)
{
    const struct page *page = &source->stack.page, *first = &source->first;
    const struct pixel_format *storage = storage_of(source, page);
    return (page->width == first->width && page->height == first->height &&
            storage == source->storage) ||
           error_set_config(err,
                            "this image is %ux%u %s, and the first was %ux%u %s; all must be "
                            "alike",
                            page->width, page->height, storage->name, first->width, first->height,
                            source->storage->name);
}

static enum page_result next_page(struct stack_source *source, struct error *err)
{
    enum page_result result = source->is_still ? PAGE_END : stack_next(&source->stack, err);
    if (result == PAGE_END) {
        size_t index = (source->file_index + 1) % source->series.count;
        if (index == 0 && !file_settings_of(source->settings)->loops)
            return PAGE_END;
        source->is_still |= index == 0 && source->frame_count == 1;
        if (source->is_still)
            return PAGE_FOUND;
        result = open_file(source, index, err) ? PAGE_FOUND : PAGE_FAILED;
    }
    source->pixels = NULL;
    return result == PAGE_FOUND && check_alike(source, err) ? PAGE_FOUND : PAGE_FAILED;
}

static enum source_result acquire(struct source *base, struct slot_provider *slots,
                                  struct frame_ref *frame, struct error *err)
{
    struct stack_source *source = (struct stack_source *)base;
    enum page_result result = source->frame_count > 0 ? next_page(source, err) : PAGE_FOUND;
    if (result != PAGE_FOUND)
        return result == PAGE_END ? SOURCE_END : blame_file(source, err);
    uint8_t *slot;
    if (!slots->offer(slots, frame, &slot))
        return SOURCE_END;
    if (slot && !source->pixels && !decode(source, err))
        return blame_file(source, err);
    if (slot)
        frame_set_plane(frame, source->storage, base->info.shift, source->pixels,
                        format_row_bytes(source->storage, source->first.width));
    frame->file_ns = llround(MIN((double)source->frame_count * source->period_ns, LATEST_FILE_NS));
    source->frame_count++;
    return SOURCE_OK;
}

/* A file does not say that its gray is a Bayer mosaic, or that only 12 of its 16 bits are used. */
static bool can_stand_for(const struct pixel_format *given, const struct pixel_format *storage)
{
    return given == storage ||
           (given->packing == storage->packing && storage->model == MODEL_GRAY &&
            (given->model == MODEL_GRAY || given->model == MODEL_BAYER));
}

static bool check_keys(const struct stack_source *source, struct error *err)
{
    const struct source_settings *settings = source->settings;
    const struct file_settings *own = file_settings_of(settings);
    const struct page *page = &source->first;
    if (settings->size.width > 0 &&
        (settings->size.width != page->width || settings->size.height != page->height))
        return config_fail(err, settings->section, "size",
                           "%s holds frames of %ux%u; correct the key or remove it", own->path,
                           page->width, page->height);
    if (settings->format && !can_stand_for(settings->format, source->storage))
        return config_fail(err, settings->section, "format",
                           "%s holds %s frames; correct the key or remove it", own->path,
                           source->storage->name);
    if (own->stride > 0)
        return config_fail(err, settings->section, "stride",
                           "%s does not hold raw frames; remove the key", own->path);
    return true;
}

static bool describe(struct stack_source *source, struct error *err)
{
    const struct source_settings *settings = source->settings;
    const struct page *page = &source->first;
    const struct pixel_format *format = settings->format ? settings->format : source->storage;
    bool states_max = format->bits == source->storage->bits;
    return check_keys(source, err) &&
           source_describe(settings, format, (struct config_size){page->width, page->height},
                           states_max ? max_value_of(source, page) : 0, &source->base.info, err) &&
           file_apply_timestamps(settings, source->period_ns > 0, &source->base.info, err);
}

static void close_source(struct source *base)
{
    struct stack_source *source = (struct stack_source *)base;
    stack_close(&source->stack);
    series_free(&source->series);
    free(source->samples.bytes);
    free(source->values.bytes);
    free(source);
}

enum source_result stack_source_open(const struct source_settings *settings, struct source **opened,
                                     struct error *err)
{
    static const struct source_type type = {.acquire = acquire, .close = close_source};
    struct stack_source *source = memory_new(1, sizeof *source, "the file source", err);
    if (!source)
        return SOURCE_FAILED;
    *opened = &source->base;
    source->base.delegate = &type;
    source->settings = settings;
    source->policy.range = settings->value_range;
    const struct series *series = &source->series;
    if (!series_list(&source->series, file_settings_of(settings)->path, err) ||
        !open_file(source, 0, err))
        return blame_file(source, err);

    source->first = source->stack.page;
    source->storage = storage_of(source, &source->first);
    source->period_ns = source->stack.period_ns;
    if (!describe(source, err))
        return SOURCE_FAILED;
    source->base.info.frame_count =
        series->count * MAX(source->stack.page_count, series->count > 1 ? 1U : 0);
    /* So that a header that lies is found out before a ring is made for its frames. */
    return decode(source, err) ? SOURCE_OK : blame_file(source, err);
}
