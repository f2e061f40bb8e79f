/* The [source] and [controls] sections. */
#pragma once

#include "config/section.h"
#include "frame/format.h"

enum source_io { IO_MMAP, IO_USERPTR };

struct source_crop {
    int32_t x, y;
    struct config_size size;
};

/* What is not set is 0 or NULL, and then the source's own counts. */
struct source_settings {
    const struct config_section *section, *controls;
    uint32_t type; /* An index for source_type_at. */
    const char *path;
    struct config_size size;
    const struct pixel_format *format;
    uint32_t pattern; /* An index for pattern_at. */
    uint32_t stride;
    struct source_crop crop;
    uint32_t io; /* enum source_io */
    bool loads_plugins;
    uint32_t shift; /* Or CONFIG_AUTO. */
    uint32_t full_scale;
    double fps;
    bool loops;
    uint64_t frames;
    uint32_t stall_timeout_ms;
};

extern const struct config_kind source_config_kind, controls_config_kind;

MUST_USE bool source_settings_read(const struct config_section *section,
                                   const struct config_section *controls,
                                   struct source_settings *settings, struct error *err);

/* How long a source at `fps` (0 if unknown) may be silent; 0 for as long as it likes. */
int64_t source_stall_ns(const struct source_settings *settings, double fps);
