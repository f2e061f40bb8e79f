/* The GenICam source's own keys. */
#pragma once

#include "source/settings.h"

/* A key that is not set is 0 or NULL. */
struct genicam_settings {
    const char *path;
    struct source_crop crop;
    uint32_t packet_size;
    bool uses_packet_socket;
};

static inline const struct genicam_settings *
genicam_settings_of(const struct source_settings *settings)
{
    return settings->own;
}
