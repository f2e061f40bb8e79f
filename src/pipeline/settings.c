#include "pipeline/settings.h"

#include "base/memory.h"

#define AUTO_RING_BYTES (512 * MIB)
enum { AUTO_RING_FRAMES = 128, FEWEST_RING_FRAMES = 4 };

static const struct config_key keys[] = {
    {
        .name = "backend",
        KEY_WORD(struct pipeline_settings, backend),
        .fallback = "auto",
        .words = {.list = (const char *const[]){"auto", "cuda", "cpu", NULL}},
        .help = "What measures the frames: cuda, cpu, or auto for cuda where a GPU works.",
    },
    {
        .name = "memory",
        KEY_WORD(struct pipeline_settings, memory),
        .fallback = "copy",
        .words = {.list = (const char *const[]){"copy", "mapped", NULL}},
        .help = "CUDA: copy uploads frames; mapped reads the ring in place.",
    },
    {
        .name = "simd",
        KEY_BOOL(struct pipeline_settings, use_simd),
        .fallback = "yes",
        .help = "CPU: no forces the scalar reference.",
    },
    {
        .name = "threads",
        KEY_WHOLE(struct pipeline_settings, threads),
        .fallback = "1",
        .min = 1,
        .max = 256,
        .help =
            "The threads that share a batch. With CUDA they share only the deriving of its fields.",
    },
    {
        .name = "busy_poll",
        KEY_BOOL(struct pipeline_settings, busy_polls),
        .fallback = "no",
        .help = "Spend a core to wait for frames and results without sleeping.",
    },
    {
        .name = "max_batch",
        KEY_WHOLE(struct pipeline_settings, max_batch),
        .fallback = "10",
        .min = 1,
        .max = PIPELINE_MAX_BATCH,
        .help = "The most frames in a batch; never more than half the ring.",
    },
    {
        .name = "batch_wait_ms",
        KEY_REAL(struct pipeline_settings, batch_wait_ms),
        .fallback = "0",
        .max = 60000,
        .help = "How long a frame may wait for its batch to fill.",
    },
    {
        .name = "ring_frames",
        KEY_WHOLE(struct pipeline_settings, ring_frames),
        .fallback = "auto",
        .min = FEWEST_RING_FRAMES,
        .max = 65536,
        .takes_auto = true,
        .help = "The ring's length. auto is 128, or fewer where that passes 512 MiB.",
    },
};

const struct config_kind pipeline_config_kind = {
    .name = "pipeline",
    .keys = keys,
    .key_count = COUNT_OF(keys),
};

bool pipeline_settings_read(const struct config_section *section,
                            struct pipeline_settings *settings, struct error *err)
{
    *settings = (struct pipeline_settings){.section = section};
    return config_bind(section, settings, err);
}

bool pipeline_ring_frames(const struct pipeline_settings *settings, const struct plane *plane,
                          uint32_t *frames, struct error *err)
{
    size_t affordable = AUTO_RING_BYTES / ((size_t)plane->stride * plane->height);
    *frames = settings->ring_frames != CONFIG_AUTO
                  ? settings->ring_frames
                  : (uint32_t)MAX(MIN(affordable, AUTO_RING_FRAMES), FEWEST_RING_FRAMES);
    if (memory_check(plane->bytes * *frames, "the frame ring", err))
        return true;
    error_prepend(err, "%u frames of %ux%u are too many", *frames, plane->width, plane->height);
    return config_blame(err, settings->section, "ring_frames");
}
