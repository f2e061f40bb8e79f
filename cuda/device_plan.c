#include "cuda/device_plan.h"

#include <string.h>

#include "cuda/device_tiles.h"

static pass_kernel *const pass_kernels[PASS_COUNT] = {
    [PASS_CORRECT] = correct_kernel, [PASS_MOMENTS] = moments_kernel,
    [PASS_BORDER] = moments_kernel,  [PASS_AREA] = area_kernel,
    [PASS_SATURATION] = area_kernel, [PASS_PEAK] = peak_kernel,
    [PASS_COLUMNS] = columns_kernel, [PASS_ROWS] = rows_kernel,
    [PASS_RIDGE] = ridge_kernel,     [PASS_HISTOGRAM] = histogram_kernel,
    [PASS_MOTION] = motion_kernel,   [PASS_FOCUS] = focus_kernel,
    [PASS_PIXELS] = pixels_kernel,
};

static bool load_pass(struct device_pass *loaded, const struct plan *plan, enum pass pass,
                      const struct device *device, struct error *err)
{
    const char *action = "load the ROIs";
    const struct tile_set *set = &plan->passes[pass];
    loaded->reads_corrected = plan_corrects_for(plan, pass);
    uint32_t sample_bytes =
        (loaded->reads_corrected ? plan->correction.plane : plan->plane).sample_bytes;
    loaded->kernel = pass_kernels[pass](sample_bytes);
    loaded->large_tile_count = device_tiles_list(set, pass, sample_bytes, true, NULL);
    loaded->tile_count =
        loaded->large_tile_count + device_tiles_list(set, pass, sample_bytes, false, NULL);
    size_t tile_bytes =
        round_up(loaded->tile_count * sizeof loaded->tiles[0], sizeof set->spans[0]);
    size_t span_bytes = set->span_count * sizeof set->spans[0];

    struct pinned staged = {0};
    bool is_loaded = device_allocate(&loaded->tiles, tile_bytes + span_bytes, action, err) &&
                     pinned_allocate(&staged, tile_bytes + span_bytes, action, err);
    if (is_loaded) {
        struct device_tile *tiles = memset(staged.host, 0, tile_bytes);
        loaded->spans = (struct span *)((uint8_t *)loaded->tiles + tile_bytes);
        device_tiles_list(set, pass, sample_bytes, true, tiles);
        device_tiles_list(set, pass, sample_bytes, false, tiles + loaded->large_tile_count);
        memcpy(staged.host + tile_bytes, set->spans, span_bytes);
        is_loaded =
            device_upload(device, loaded->tiles, staged.host, tile_bytes + span_bytes, action, err);
    }
    pinned_free(&staged);
    return is_loaded;
}

static uint32_t gap_after(const struct row_band *band)
{
    return band[1].first - (band[0].first + band[0].count);
}

static void close_smallest_gap(struct row_band *bands, size_t count)
{
    size_t best = 0;
    for (size_t i = 1; i + 1 < count; i++) {
        if (gap_after(&bands[i]) < gap_after(&bands[best]))
            best = i;
    }
    bands[best].count = bands[best + 1].first + bands[best + 1].count - bands[best].first;
    memmove(&bands[best + 1], &bands[best + 2], (count - best - 2) * sizeof bands[0]);
}

static void find_bands(struct device_plan *loaded, const struct plan *plan)
{
    struct row_band bands[MAX_UPLOAD_BANDS + 1] = {{0}};
    size_t count = 0;
    for (uint32_t row = 0; row < plan->plane.height; row++) {
        if (!plan->row_is_read[row])
            continue;
        if (count == 0 || !plan->row_is_read[row - 1])
            bands[count++] = (struct row_band){.first = row};
        bands[count - 1].count++;
        if (count > MAX_UPLOAD_BANDS)
            close_smallest_gap(bands, count--);
    }
    memcpy(loaded->bands, bands, sizeof loaded->bands);
    loaded->band_count = count;
}

bool device_plan_load(struct device_plan *loaded, const struct plan *plan,
                      const struct device *device, struct error *err)
{
    find_bands(loaded, plan);
    for (enum pass pass = 0; pass < PASS_COUNT; pass++) {
        if (plan->passes[pass].tile_count > 0 &&
            !load_pass(&loaded->passes[pass], plan, pass, device, err))
            return false;
    }
    return true;
}

void device_plan_free(struct device_plan *loaded)
{
    for (size_t i = 0; i < PASS_COUNT; i++)
        device_free(loaded->passes[i].tiles);
}

static struct kernel_job on_corrected(struct kernel_job job)
{
    job.frames = job.corrected;
    job.slot_bytes = job.corrected_slot_bytes;
    job.stride = job.maps.pitch * (uint32_t)sizeof(uint16_t);
    job.slot_count = job.corrected_slot_count;
    job.first_slot = job.first_corrected_slot;
    return job;
}

bool device_plan_launch(const struct device_plan *loaded, struct kernel_job batch_job,
                        uint32_t frame_count, cudaStream_t stream, struct error *err)
{
    for (size_t i = 0; i < PASS_COUNT; i++) {
        const struct device_pass *pass = &loaded->passes[i];
        struct kernel_job job = pass->reads_corrected ? on_corrected(batch_job) : batch_job;
        job.tiles = pass->tiles;
        job.spans = pass->spans;
        job.tile_count = pass->tile_count;
        job.large_tile_count = pass->large_tile_count;

        uint32_t small_count = pass->tile_count - pass->large_tile_count;
        uint32_t blocks = pass->large_tile_count + (small_count + BLOCK_WARPS - 1) / BLOCK_WARPS;
        if (blocks > 0 && !device_launch(stream, pass->kernel, blocks, frame_count, &job, err))
            return false;
    }
    return true;
}
