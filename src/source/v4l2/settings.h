/* The V4L2 source's own keys. */
#pragma once

#include "source/settings.h"

enum camera_io { IO_MMAP, IO_USERPTR };

/* `stride` and `crop` are 0 if they are not set. */
struct camera_settings {
    const char *path;
    uint32_t stride;
    struct source_crop crop;
    uint32_t io; /* enum camera_io */
    bool loads_plugins;
};

static inline const struct camera_settings *
camera_settings_of(const struct source_settings *settings)
{
    return settings->own;
}
