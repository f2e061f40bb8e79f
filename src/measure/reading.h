/* For a measurement's `derive`: the exact sums of one ROI's tiles in one frame. This host code
 * serves every back end, which is why they all give the same bytes. docs/reference/measurements.md
 * defines the fields. */
#pragma once

#include <math.h>

#include "roi/plan.h"

struct reading {
    const struct plan_roi *roi;
    size_t roi_index; /* In the plan. */
    const struct roi_settings *settings;
    const struct measurement *measurement;
    const struct instance *instance;    /* Only for a measurement that has `create`. */
    const uint8_t *sums, *host_results; /* The whole frame's. */
    bool has_previous;                  /* The kernels compared it with the frame just before it. */
    const uint8_t *reference_sums;      /* As in a reading_group. */
};

enum { GROUP_SIZE = 32 };
#define NOT_SIMPLE UINT32_MAX
#define FIELD_BIT(index) (UINT32_C(1) << (index))

/* One measurement of one ROI. A simple ROI has no background, and only one tile in the
 * measurement's first pass. All that its fields need is repeated here, which saves a cache miss at
 * each pointer. */
struct target {
    const struct measurement *measurement;
    uint32_t roi_index, record_offset, pixel_count;
    uint32_t simple_sums;         /* The offset of that tile's sums, or NOT_SIMPLE. */
    uint16_t x, y, width, height; /* The box. */
};

/* Up to GROUP_SIZE targets of one measurement, in one frame. */
struct reading_group {
    const struct plan *plan;
    const uint8_t *sums, *host_results;
    bool has_previous;
    uint8_t *record;
    const struct target *targets;
    size_t count;
    uint32_t fields; /* A FIELD_BIT for each that is read. The others need not be written. */
    /* The sums of the reference picture, or NULL without one. To read that picture, put them in the
     * place of `sums`, in a copy of the group or the reading. */
    const uint8_t *reference_sums;
};

static inline struct reading reading_of(const struct reading_group *group, size_t index)
{
    const struct target *target = &group->targets[index];
    const struct plan_roi *roi = &group->plan->rois[target->roi_index];
    const struct roi_settings *settings = roi->section->settings;
    const struct measurement *measurement = target->measurement;
    return (struct reading){roi,
                            target->roi_index,
                            settings,
                            measurement,
                            measurement && roi->instances
                                ? &roi->instances[measurement - settings->measurements]
                                : NULL,
                            group->sums,
                            group->host_results,
                            group->has_previous,
                            group->reference_sums};
}

static inline void *fields_of(const struct reading_group *group, size_t index)
{
    return group->record + group->targets[index].record_offset;
}

/* Defines a `derive_group`, with a second copy of `body` for AVX2. The compiler vectorises its
 * plain loops. IEEE 754 rounds a lane as it does a single number, so both copies give the same
 * bytes. */
#ifdef __x86_64__
#define DEFINE_DERIVE_GROUP(name, body)                                                            \
    __attribute__((target("avx2"))) static void name##_avx2(const struct reading_group *group)     \
    {                                                                                              \
        body(group);                                                                               \
    }                                                                                              \
    static void name(const struct reading_group *group)                                            \
    {                                                                                              \
        if (has_vector_kernels())                                                                  \
            name##_avx2(group);                                                                    \
        else                                                                                       \
            body(group);                                                                           \
    }
#else
#define DEFINE_DERIVE_GROUP(name, body)                                                            \
    static void name(const struct reading_group *group)                                            \
    {                                                                                              \
        body(group);                                                                               \
    }
#endif

/* One of the ROI's tiles, and where it lies in the box. */
struct tile_reading {
    const struct tile *tile, *end;
    const struct span *spans;
    const void *sums;
    int64_t dx, dy;
};

static inline struct tile_reading tiles_of(const struct reading *reading, size_t use)
{
    const struct plan_pass *pass = reading->measurement->passes[use];
    if (!pass || pass->set.tile_count == 0)
        return (struct tile_reading){0};
    const uint32_t *first = pass->first_tiles + reading->roi_index;
    return (struct tile_reading){pass->set.tiles + first[0], pass->set.tiles + first[1]};
}

static inline bool tile_load(struct tile_reading *part, const struct reading *reading, size_t use)
{
    if (part->tile == part->end)
        return false;
    part->spans = reading->measurement->passes[use]->set.spans + part->tile->first_span;
    part->sums = reading->sums + part->tile->sums_offset;
    part->dx = part->tile->x - reading->roi->box.x;
    part->dy = part->tile->y - reading->roi->box.y;
    return true;
}

/* A loop over the ROI's tiles in one pass. `use` is an index into the measurement's `passes`. */
/* NOLINTBEGIN(bugprone-macro-parentheses): `part` is declared here. */
#define FOR_EACH_TILE(part, reading, use)                                                          \
    for (struct tile_reading part = tiles_of(reading, use); tile_load(&part, reading, use);        \
         part.tile++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* A weight reaches 2^44 and a coordinate 2^14, so second moments pass 64 bits. */
__extension__ typedef __int128 wide_int;

static inline double wide_to_double(wide_int value)
{
    /* The same result either way, but the general conversion is a slow library call. */
    return value == (int64_t)value ? (double)(int64_t)value : (double)value;
}

/* The variance times count^2. In integers, since subtracting two doubles would cancel digits. */
static inline double spread_of(wide_int squares, int64_t sum, int64_t count)
{
    return wide_to_double(squares * count - (wide_int)sum * sum);
}
