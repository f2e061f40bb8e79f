/* The GStreamer source's own keys. */
#pragma once

#include "source/source.h"

struct gstreamer_settings {
    const char *pipeline;
    uint32_t timestamps; /* An enum source_timestamps. */
};

extern const struct source_type source_gstreamer;
