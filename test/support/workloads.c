#include "test/support/workloads.h"

#include <string.h>

#include "base/random.h"
#include "test/support/rois.h"
#include "test/support/shapes.h"

static const struct workload {
    const char *name;
    uint32_t width, height, sample_bytes;
    int32_t grid, roi_width, roi_height; /* grid x grid ROIs; a width of 0 is the whole frame. */
    int32_t left, step_x, step_y;
    bool is_disc;
} workloads[WORKLOAD_COUNT_WITH_ODD] = {
    {"W1", 1280, 1024, 2, 4, 256, 256, 13, 317, 256, false},
    {"W2", 1280, 1024, 2, 32, 16, 16, 5, 39, 32, false},
    {"W3", 1920, 1080, 1, 1, 0, 0, 0, 0, 0, false},
    {"W4", 1280, 1024, 2, 4, 256, 256, 13, 317, 256, true},
    {"W1 251x253", 1280, 1024, 2, 4, 251, 253, 13, 317, 256, false},
    {"W2 15x17", 1280, 1024, 2, 32, 15, 17, 5, 39, 32, false},
};

const char *workload_name(size_t workload)
{
    return workloads[workload].name;
}

struct plan *workload_compile(size_t workload, bool with_centroid, struct error *err)
{
    return workload_compile_measuring(workload, with_centroid ? "stats centroid" : "stats", err);
}

struct plan *workload_compile_measuring(size_t workload, const char *measures, struct error *err)
{
    static struct roi_settings rois[32 * 32];
    const struct workload *w = &workloads[workload];

    struct roi_settings roi = roi_make((struct shape){0}, measures);
    for (int32_t i = 0; i < w->grid * w->grid; i++) {
        int32_t x = w->left + i % w->grid * w->step_x, y = i / w->grid * w->step_y;
        struct shape rect = w->roi_width > 0
                                ? rect_make(x, y, w->roi_width, w->roi_height)
                                : rect_make(0, 0, (int32_t)w->width, (int32_t)w->height);
        rois[i] = roi;
        rois[i].shape = w->is_disc ? disc_make(x, y, w->roi_width) : rect;
    }
    return plan_compile(&(struct plan_request){plane_make(w->width, w->height, w->sample_bytes),
                                               UINT16_MAX, rois, (size_t)w->grid * (size_t)w->grid},
                        err);
}

size_t workload_bytes(const struct plan *plan)
{
    size_t pixels = 0;
    for (size_t i = 0; i < plan->roi_count; i++)
        pixels += plan->rois[i].pixel_count;
    return pixels * plan->plane.sample_bytes;
}

void fill_randomly(uint8_t *bytes, size_t count, uint64_t seed)
{
    for (size_t at = 0; at < count; at += sizeof(uint64_t)) {
        uint64_t word = random_next(&seed);
        memcpy(bytes + at, &word, MIN(sizeof word, count - at));
    }
}
