/* The [pipeline] section. */
#pragma once

#include "config/section.h"
#include "frame/plane.h"

enum backend_choice { BACKEND_AUTO, BACKEND_CUDA, BACKEND_CPU };
enum memory_choice { MEMORY_COPY, MEMORY_MAPPED };

enum { PIPELINE_MAX_BATCH = 1024 };

struct pipeline_settings {
    const struct config_section *section;
    uint32_t backend; /* enum backend_choice */
    uint32_t memory;  /* enum memory_choice */
    bool use_simd, busy_polls;
    uint32_t threads;
    uint32_t max_batch;
    double batch_wait_ms;
    uint32_t ring_frames; /* Or CONFIG_AUTO. */
};

extern const struct config_kind pipeline_config_kind;

MUST_USE bool pipeline_settings_read(const struct config_section *section,
                                     struct pipeline_settings *settings, struct error *err);

/* The ring's length for frames of this size. Refuses one that the machine cannot hold. */
MUST_USE bool pipeline_ring_frames(const struct pipeline_settings *settings,
                                   const struct plane *plane, uint32_t *frames, struct error *err);

static inline uint32_t pipeline_max_batch(const struct pipeline_settings *settings,
                                          uint32_t ring_frames)
{
    return MIN(settings->max_batch, ring_frames / 2);
}
