/* motion: how much the ROI differs from the previous frame. */
#include "measure/motion/sums.h"
#include "measure/reading.h"

struct settings {
    uint32_t threshold;
};

static const struct config_key keys[] = {
    {
        .name = "motion_threshold",
        KEY_WHOLE(struct settings, threshold),
        .fallback = "0",
        .max = UINT16_MAX,
        .help = "A pixel has changed when it differs from the previous frame's by more than this.",
    },
};

static void configure(struct tile *tile, const struct roi_settings *roi, const void *own)
{
    (void)roi;
    tile->threshold = (uint16_t)((const struct settings *)own)->threshold;
}

static void scalar_kernel(const struct cpu_frame *frame, const struct tile *tile,
                          const struct span *spans, void *sums)
{
    struct tile_motion motion = {0};
    FOR_EACH_PIXEL (tile, spans) {
        uint32_t now = pixel_at(frame, x, span->y);
        uint32_t before = sample_at(frame->previous, frame->previous_plane, x, span->y);
        uint32_t change = MAX(now, before) - MIN(now, before);
        motion.changed += change > tile->threshold;
        motion.sum += change;
    }
    *(struct tile_motion *)sums = motion;
}

cpu_kernel vector_motion;
DECLARE_CUDA_KERNEL(cuda_motion);

static const struct pass pass = {
    .name = "motion",
    .tile_size = SHORT_TILES,
    .sums_bytes = sizeof(struct tile_motion),
    .scalar = scalar_kernel,
    .vector = VECTOR_KERNEL(vector_motion),
    .cuda = cuda_motion,
};

struct motion {
    int64_t changed;
    double mean_change;
};

static const struct wire_field fields[] = {{"changed", FIELD_INTEGER}, {"mean_change", FIELD_REAL}};

static void derive(const struct reading *reading, void *out)
{
    int64_t changed = 0, sum = 0;
    FOR_EACH_TILE (part, reading, 0) {
        const struct tile_motion *tile = part.sums;
        changed += tile->changed;
        sum += tile->sum;
    }
    *(struct motion *)out = reading->has_previous
                                ? (struct motion){changed, (double)sum / reading->roi->pixel_count}
                                : (struct motion){WIRE_NULL_INTEGER, NAN};
}

const struct measure measure_motion = {
    .name = "motion",
    .keys = CONFIG_TABLE(keys, struct settings),
    .passes = {{&pass, .configure = configure}},
    .fields = fields,
    .field_count = COUNT_OF(fields),
    .derive = derive,
};
