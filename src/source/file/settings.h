/* The file source's own keys. */
#pragma once

#include "source/source.h"

struct file_settings {
    const char *path;
    uint32_t stride;     /* 0 if it is not set. */
    uint32_t timestamps; /* An enum source_timestamps. */
    bool loops;
};

static inline const struct file_settings *file_settings_of(const struct source_settings *settings)
{
    return settings->own;
}

extern const struct source_type source_file;
