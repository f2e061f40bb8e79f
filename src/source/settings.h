/* The [source] and [controls] sections. */
#pragma once

#include "config/section.h"
#include "frame/format.h"
#include "imageio/values.h"

/* The keys that all types have. One that is not set is 0 or NULL, and the source then chooses. */
struct source_settings {
    const struct config_section *section, *controls;
    uint32_t type;  /* An index for source_type_at. */
    bool is_replay; /* Frames keep the seq and the times that their file has, if it has any. */
    void *own;      /* The type's own keys, in a struct that only the type knows. */
    struct config_size size;
    const struct pixel_format *format;
    uint32_t shift; /* Or CONFIG_AUTO. */
    uint32_t full_scale;
    struct sample_range value_range; /* It also maps the correction's and the reference picture. */
    uint32_t matrix, range;          /* A yuv_matrix and a video_range. */
    double fps;
    uint64_t frames;
    uint32_t stall_timeout_ms;
};

struct source_crop {
    int32_t x, y;
    struct config_size size;
};
config_parser source_parse_crop;

/* Keys that several types have. Each type adds the field, as in
 * {SOURCE_KEY_PATH, KEY_TEXT(struct file_settings, path)}. */
#define SOURCE_KEY_PATH                                                                            \
    .name = "path", .fallback = "/dev/video0", .is_input_path = true, .name_for = "genicam",       \
    .help =                                                                                        \
        "The camera's device or GenICam id, or a file, folder or pattern; - is standard input."
#define SOURCE_KEY_CROP(settings)                                                                  \
    .name = "crop", CONFIG_FIELD(settings, crop, struct source_crop, source_parse_crop),           \
    .max = PLANE_MAX_SIDE, .help = "x, y, width, height on the sensor, where the camera can crop."
#define SOURCE_KEY_STRIDE                                                                          \
    .name = "stride", .min = 1, .max = 1 << 20, .help = "Bytes per row, where rows are padded."
#define SOURCE_KEY_TIMESTAMPS                                                                      \
    .name = "timestamps", .fallback = "auto", .words = {.list = source_timestamps_words},          \
    .help = "file takes capture times from the file: its own stamps, or its frame rate."

enum source_timestamps { TIMESTAMPS_AUTO, TIMESTAMPS_FILE };
extern const char *const source_timestamps_words[];

extern struct config_kind source_config_kind; /* Constant once main has begun. */
extern const struct config_kind controls_config_kind;

/* Free `settings` whatever the result. For a source that is no camera, this unsets the controls
 * that were given in an earlier layer than its type. */
MUST_USE bool source_settings_read(const struct config_section *section,
                                   const struct config_section *controls,
                                   struct source_settings *settings, struct error *err);
void source_settings_free(struct source_settings *settings);

/* The `path` that the user gave, or NULL if there is none or the type has no use for one. */
const char *source_given_path(const struct source_settings *settings);

/* How long a source at `fps` (0 if unknown) may be silent before it has stalled; 0 for no limit. */
int64_t source_stall_ns(const struct source_settings *settings, double fps);
