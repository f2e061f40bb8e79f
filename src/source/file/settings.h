/* The file source's own keys. */
#pragma once

#include "source/source.h"

#define LATEST_FILE_NS 0x1p62 /* Later times would overflow. */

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

/* Has `info` take the file's times where the settings ask for them. Fails if it must, and cannot.
 */
MUST_USE bool file_apply_timestamps(const struct source_settings *settings, bool has_times,
                                    struct source_info *info, struct error *err);
