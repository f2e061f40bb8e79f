#include "source/settings.h"

#include "base/clock.h"
#include "source/source.h"

static const char *type_name_at(size_t index)
{
    return source_type_at(index) ? source_type_at(index)->name : NULL;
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
        .name = "io",
        KEY_WORD(struct source_settings, io),
        .fallback = "mmap",
        .words = {.list = (const char *const[]){"mmap", NULL}, .reserved = "userptr"},
        .only_for = "v4l2",
        .help = "How frames leave the driver.",
    },
    {
        .name = "shift",
        KEY_WHOLE(struct source_settings, shift),
        .fallback = "auto",
        .max = 15,
        .takes_auto = true,
        .help = "Right shift of each 16-bit sample.",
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
    .reserved_keys = "crop",
};

bool source_settings_read(const struct config_section *section, struct source_settings *settings,
                          struct error *err)
{
    *settings = (struct source_settings){.section = section};
    return config_bind(section, settings, err);
}

int64_t source_stall_ns(const struct source_settings *settings, double fps)
{
    int64_t timeout_ns = settings->stall_timeout_ms * NS_PER_MS;
    int64_t periods_ns = fps > 0 ? (int64_t)(3 * NS_PER_S / fps) : 0;
    return timeout_ns == 0 ? 0 : MAX(timeout_ns, periods_ns);
}
