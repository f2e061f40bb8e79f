#include "source/settings.h"

#include <stdlib.h>

#include "base/clock.h"
#include "source/source.h"

const char *const source_timestamps_words[] = {"auto", "file", NULL};

static const char *type_name_at(size_t index)
{
    return source_type_at(index) ? source_type_at(index)->name : NULL;
}

static const char *format_name_at(size_t index)
{
    const struct pixel_format *format = format_at(index);
    return format && format->coding != CODING_CONVERTED ? format->name : NULL;
}

static bool parse_format(const struct config_key *key, const char *text, void *field,
                         struct error *err)
{
    const struct pixel_format **format = field;
    uint32_t index;
    *format = format_named(text);
    return *format || words_choose(&key->words, slice_of(text), "format", &index, err);
}

bool source_parse_crop(const struct config_key *key, const char *text, void *field,
                       struct error *err)
{
    int32_t numbers[4];
    if (!config_parse_wholes(key, text, "x, y, width, height", numbers, COUNT_OF(numbers), err))
        return false;
    if (numbers[2] < 1 || numbers[3] < 1)
        return error_set_config(err, "the width and the height must be 1 at least");
    *(struct source_crop *)field =
        (struct source_crop){numbers[0], numbers[1], {(uint32_t)numbers[2], (uint32_t)numbers[3]}};
    return true;
}

static bool parse_value_range(const struct config_key *key, const char *text, void *field,
                              struct error *err)
{
    double ends[2];
    if (!config_parse_reals(key, text, "low, high", ends, COUNT_OF(ends), err))
        return false;
    *(struct sample_range *)field = (struct sample_range){ends[0], ends[1]};
    return ends[0] < ends[1] || error_set_config(err, "low must be less than high");
}

static const struct config_key keys[] = {
    {
        .name = "type",
        KEY_WORD(struct source_settings, type),
        .fallback = "v4l2",
        .words = {.at = type_name_at},
        .help = "Where frames come from: v4l2, genicam, gstreamer, file or synthetic.",
    },
    /* The types bind this key. The row is here so that it is listed second. */
    {SOURCE_KEY_PATH, .parse = config_parse_text},
    {
        .name = "size",
        KEY_SIZE(struct source_settings, size),
        .min = 1,
        .max = PLANE_MAX_SIDE,
        .help = "WIDTHxHEIGHT. By default the source's own; raw files need it.",
    },
    {
        .name = "format",
        CONFIG_FIELD(struct source_settings, format, const struct pixel_format *, parse_format),
        .words = {.at = format_name_at},
        .help = "A V4L2 or GenICam format name. By default the source's own; raw files need it.",
    },
    {
        .name = "shift",
        KEY_WHOLE(struct source_settings, shift),
        .fallback = "auto",
        .max = 15,
        .takes_auto = true,
        .help = "Right shift of each 16-bit sample. auto is the board's for tegra-video, else 0.",
    },
    {
        .name = "full_scale",
        KEY_WHOLE(struct source_settings, full_scale),
        .min = 1,
        .max = UINT16_MAX,
        .help = "The largest value that the sensor gives. By default the format's, after shift.",
    },
    {
        .name = "value_range",
        CONFIG_FIELD(struct source_settings, value_range, struct sample_range, parse_value_range),
        .min = -1e30,
        .max = 1e30,
        .only_for = "file",
        .help = "low, high: the values in a picture file that become 0 and 65535.",
    },
    {
        .name = "color_matrix",
        KEY_WORD(struct source_settings, matrix),
        .fallback = "auto",
        .words = {.list =
                      (const char *const[]){"auto", "bt601", "bt709", "bt2020", "smpte240m", NULL}},
        .help = "How YUV becomes red, green and blue. auto is the source's own, or else bt601.",
    },
    {
        .name = "color_range",
        KEY_WORD(struct source_settings, range),
        .fallback = "auto",
        .words = {.list = (const char *const[]){"auto", "limited", "full", NULL}},
        .help = "limited has black at 16 and white at 235, at 8 bits. auto is the source's own.",
    },
    {
        .name = "fps",
        KEY_REAL(struct source_settings, fps),
        .min = 0.001,
        .max = 1e6,
        .help = "Frames a second. Without it, files run as fast as they can and lose nothing.",
    },
    {
        .name = "frames",
        KEY_COUNT(struct source_settings, frames),
        .min = 1,
        .max = 1e14,
        .help = "Stop after this many sequence numbers.",
    },
    {
        .name = "stall_timeout_ms",
        KEY_WHOLE(struct source_settings, stall_timeout_ms),
        .fallback = "2000",
        .max = 3600000,
        .help = "No frame for this long, and three frame periods, is a stall; 0 for never.",
    },
};

struct config_kind source_config_kind = {
    .name = "source",
    .keys = keys,
    .key_count = COUNT_OF(keys),
};

__attribute__((constructor)) static void add_keys_of_types(void)
{
    static struct config_merged_keys merged;
    const struct source_type *type;
    for (size_t i = 0; (type = source_type_at(i)); i++)
        config_kind_extend(&source_config_kind, &merged, &type->keys, type->name);
}

const struct config_kind controls_config_kind = {
    .name = "controls",
    .free_keys_help = "NAME = VALUE sets a control. roicastd --list-cameras shows a camera's; the "
                      "synthetic source has exposure and gain.",
};

/* A later layer may put a file, a pipeline or the synthetic source in a camera's place. The earlier
 * controls were then the camera's, and are unset. Others are an error for a type that has none. */
static bool check_controls(const struct source_settings *settings, struct error *err)
{
    const struct source_type *type = source_type_at(settings->type);
    bool takes_any = type->is_camera && type->controls;
    for (size_t i = 0; !takes_any && i < settings->controls->pair_count; i++) {
        struct config_pair *pair = &settings->controls->pairs[i];
        if (!pair->entry.value || pair->entry.origin.is_saved)
            continue;
        if (pair->entry.origin.layer < config_layer_of(settings->section, "type")) {
            free(pair->entry.value);
            pair->entry.value = NULL;
        } else if (!type->controls) {
            return config_fail(err, settings->controls, pair->key,
                               "has no use with source.type = %s; remove it", type->name);
        }
    }
    return true;
}

bool source_settings_read(const struct config_section *section,
                          const struct config_section *controls, struct source_settings *settings,
                          struct error *err)
{
    *settings = (struct source_settings){.section = section, .controls = controls};
    if (!config_bind(section, settings, err))
        return false;
    if (!source_type_load(settings->type, err))
        return config_blame(err, section, "type");
    settings->own = config_bind_table(section, &source_type_at(settings->type)->keys, err);
    return settings->own && check_controls(settings, err);
}

void source_settings_free(struct source_settings *settings)
{
    free(settings->own);
    settings->own = NULL;
}

const char *source_given_path(const struct source_settings *settings)
{
    return config_given_text(settings->section, "path");
}

int64_t source_stall_ns(const struct source_settings *settings, double fps)
{
    int64_t timeout_ns = settings->stall_timeout_ms * NS_PER_MS;
    int64_t periods_ns = fps > 0 ? (int64_t)(3 * NS_PER_S / fps) : 0;
    return timeout_ns == 0 ? 0 : MAX(timeout_ns, periods_ns);
}
