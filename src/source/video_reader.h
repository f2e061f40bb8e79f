/* How the file source hands a video file over to the GStreamer module. */
#pragma once

#include "source/source.h"

struct video_file {
    const char *path;
    bool loops, has_file_times;
};

/* The module exports one as `module_video_reader`. */
struct video_reader {
    /* As a source_type's. It sets the source's `delegate`. */
    enum source_result (*open)(const struct source_settings *settings, struct video_file file,
                               struct waiter *waiter, struct source **source, struct error *err);
};
