#include "source/settings.h"

#include "base/clock.h"
#include "source/pattern.h"
#include "source/source.h"

static const char *type_name_at(size_t index)
{
    return source_type_at(index) ? source_type_at(index)->name : NULL;
}

static const char *pattern_name_at(size_t index)
{
    return pattern_at(index) ? pattern_at(index)->name : NULL;
}

static const char *format_name_at(size_t index)
{
    const struct pixel_format *format = format_at(index);
    return format && format->coding != CODING_FOREIGN ? format->name : NULL;
}

static bool parse_format(const struct config_key *key, const char *text, void *field,
                         struct error *err)
{
    const struct pixel_format **format = field;
    uint32_t index;
    *format = format_named(text);
    return *format || words_choose(&key->words, slice_of(text), "format", &index, err);
}

static bool parse_crop(const struct config_key *key, const char *text, void *field,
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

static const struct config_key keys[] = {
    {
        .name = "type",
        KEY_WORD(struct source_settings, type),
        .fallback = "v4l2",
        .words = {.at = type_name_at},
        .help = "Where frames come from: v4l2, file or synthetic.",
    },
    {
        .name = "path",
        KEY_TEXT(struct source_settings, path),
        .fallback = "/dev/video0",
        .only_for = "v4l2, file",
        .is_input_path = true,
        .help = "The camera's device, or a PGM, Y4M or raw file; - is standard input.",
    },
    {
        .name = "pattern",
        KEY_WORD(struct source_settings, pattern),
        .fallback = "beam",
        .words = {.at = pattern_name_at},
        .only_for = "synthetic",
        .help = "A beam, a spot every 16 pixels, or a line across the frame.",
    },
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
        .help = "A V4L2 format name. By default the source's own; raw files need it.",
    },
    {
        .name = "stride",
        KEY_WHOLE(struct source_settings, stride),
        .min = 1,
        .max = 1 << 20,
        .only_for = "v4l2, file",
        .help = "Bytes per row, where rows are padded.",
    },
    {
        .name = "crop",
        CONFIG_FIELD(struct source_settings, crop, struct source_crop, parse_crop),
        .max = PLANE_MAX_SIDE,
        .only_for = "v4l2",
        .help = "x, y, width, height on the sensor, where the driver can crop.",
    },
    {
        .name = "io",
        KEY_WORD(struct source_settings, io),
        .fallback = "mmap",
        .words = {.list = (const char *const[]){"mmap", "userptr", NULL}},
        .only_for = "v4l2",
        .help = "mmap, or userptr to capture straight into the ring where that is possible.",
    },
    {
        .name = "plugins",
        KEY_BOOL(struct source_settings, loads_plugins),
        .fallback = "yes",
        .only_for = "v4l2",
        .help = "Let libv4l2 load its plugins; with no, every call goes straight to the kernel.",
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
        .name = "fps",
        KEY_REAL(struct source_settings, fps),
        .min = 0.001,
        .max = 1e6,
        .help = "Frames a second. Without it, files run as fast as they can and lose nothing.",
    },
    {
        .name = "loop",
        KEY_BOOL(struct source_settings, loops),
        .fallback = "no",
        .only_for = "file",
        .help = "Repeat the file.",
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

const struct config_kind source_config_kind = {
    .name = "source",
    .keys = keys,
    .key_count = COUNT_OF(keys),
};

const struct config_kind controls_config_kind = {
    .name = "controls",
    .free_keys_help = "NAME = VALUE sets a V4L2 control. roicastd --list-cameras shows them.",
};

/* As with a key of [source], a later layer may change the type from under them. */
static bool check_controls(const struct source_settings *settings, struct error *err)
{
    const struct source_type *type = source_type_at(settings->type);
    for (size_t i = 0; !type->is_camera && i < settings->controls->pair_count; i++) {
        const struct config_pair *pair = &settings->controls->pairs[i];
        if (pair->entry.value && !pair->entry.origin.is_saved &&
            pair->entry.origin.layer >= config_layer_of(settings->section, "type"))
            return config_fail(err, settings->controls, pair->key,
                               "has no use with source.type = %s; remove it", type->name);
    }
    return true;
}

bool source_settings_read(const struct config_section *section,
                          const struct config_section *controls, struct source_settings *settings,
                          struct error *err)
{
    *settings = (struct source_settings){.section = section, .controls = controls};
    return config_bind(section, settings, err) && check_controls(settings, err);
}

int64_t source_stall_ns(const struct source_settings *settings, double fps)
{
    int64_t timeout_ns = settings->stall_timeout_ms * NS_PER_MS;
    int64_t periods_ns = fps > 0 ? (int64_t)(3 * NS_PER_S / fps) : 0;
    return timeout_ns == 0 ? 0 : MAX(timeout_ns, periods_ns);
}
