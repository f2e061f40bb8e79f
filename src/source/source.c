#include "source/source.h"

#include "base/log.h"

#include <pthread.h>

#include "base/module.h"

extern const struct source_type source_v4l2, source_file, source_synthetic, source_genicam,
    source_gstreamer;

static const struct source_type *_Atomic types[] = {&source_v4l2, &source_file, &source_synthetic,
                                                    &source_genicam, &source_gstreamer};

const struct source_type *source_type_at(size_t index)
{
    return index < COUNT_OF(types) ? types[index] : NULL;
}

bool source_type_load(size_t index, struct error *err)
{
    static struct source_type loaded[COUNT_OF(types)];
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    const struct source_type *type = types[index];
    if (!type->is_module)
        return true;
    const struct source_type *in_module = module_load(type->name, "module_source", err);
    if (!in_module)
        return false;

    pthread_mutex_lock(&lock);
    if (types[index] == type) {
        loaded[index] = *in_module;
        loaded[index].name = type->name;
        loaded[index].keys = type->keys;
        types[index] = &loaded[index];
    }
    pthread_mutex_unlock(&lock);
    return true;
}

bool source_list_cameras(const struct source_settings *settings, FILE *out, struct error *err)
{
    const char *path = source_given_path(settings);
    const struct source_type *configured = types[settings->type];
    if ((path || config_is_given(settings->section, "type")) && configured->list_cameras)
        return configured->list_cameras(path, out, err);
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        const struct source_type *type = types[i];
        if (type->list_cameras && !type->list_cameras(path, out, err))
            return false;
    }
    return true;
}

bool source_describe(const struct source_settings *settings, const struct pixel_format *format,
                     struct config_size size, uint32_t max_value, struct source_info *info,
                     struct error *err)
{
    uint32_t shift = settings->shift == CONFIG_AUTO ? 0 : settings->shift;
    if (shift > 0 && format_sample_bytes(format) == 1)
        return config_fail(err, settings->section, "shift",
                           "applies to 16-bit samples, and %s has 8 bits; remove it", format->name);

    if (size.width % format_width_multiple(format) != 0)
        return config_fail(err, settings->section, "size",
                           "%s needs a width that is a multiple of %u, not %u", format->name,
                           format_width_multiple(format), size.width);

    uint32_t full_scale = MIN((1U << format->bits) - 1, (uint32_t)UINT16_MAX >> shift);
    if (max_value > 0)
        full_scale = max_value >> shift;
    if (full_scale == 0)
        return config_fail(err, settings->section, "shift",
                           "leaves nothing of the file's largest value, %u; make it smaller",
                           max_value);

    *info = (struct source_info){
        .format = format,
        .plane = plane_make(size.width, size.height, format_sample_bytes(format)),
        .shift = shift,
        .full_scale = settings->full_scale > 0 ? settings->full_scale : full_scale,
        .colour_format = format,
        .colorimetry.bits = 32 - (uint32_t)__builtin_clz(full_scale),
        .fps = settings->fps,
        .timestamp_source = settings->fps > 0 ? "due" : "dequeue",
    };
    source_state_colorimetry(settings, MATRIX_UNSTATED, RANGE_UNSTATED, info);
    return true;
}

void source_state_colorimetry(const struct source_settings *settings, enum yuv_matrix matrix,
                              enum video_range range, struct source_info *info)
{
    info->colorimetry.matrix = settings->matrix != MATRIX_UNSTATED ? settings->matrix : matrix;
    info->colorimetry.range = settings->range != RANGE_UNSTATED ? settings->range : range;
}

void source_log_colorimetry(const struct source_info *info)
{
    uint32_t black = video_level(info->colorimetry, VIDEO_BLACK);
    uint32_t white = video_level(info->colorimetry, VIDEO_WHITE);
    if (info->colorimetry.range == RANGE_LIMITED)
        log_info("the video has limited range: black is %u, and saturated counts from white at %u",
                 black, white);
    else if (info->colorimetry.range == RANGE_UNSTATED && info->colour_format->model == MODEL_YUV)
        log_info(
            "the video states no range; if black is %u and white is %u, set source.color_range "
            "= limited, or else full",
            black, white);
}
