#include "source/gstreamer/settings.h"

static const struct config_key keys[] = {
    {
        .name = "pipeline",
        KEY_TEXT(struct gstreamer_settings, pipeline),
        .is_secret = true,
        .help = "A GStreamer pipeline as for gst-launch-1.0, without a sink.",
    },
    {SOURCE_KEY_TIMESTAMPS, KEY_WORD(struct gstreamer_settings, timestamps)},
};

const struct source_type source_gstreamer = {
    .name = "gstreamer",
    .keys = CONFIG_TABLE(keys, struct gstreamer_settings),
    .is_module = true,
};
