#include "cuda/device_plan.h"

#include <string.h>

/* A tile goes to a single warp if no thread then loads more chunks than this. */
enum { SMALL_TILE_LOADS = 8 };

static const void *(*const pass_kernels[PASS_COUNT])(uint32_t sample_bytes) = {
    [PASS_MOMENTS] = moments_kernel,
    [PASS_COLUMNS] = columns_kernel,
};

static bool is_large(const struct tile *tile, uint32_t sample_bytes)
{
    uint32_t pixels = CHUNK_BYTES / sample_bytes;
    uint32_t chunks = (tile->x % pixels + tile->width + pixels - 1) / pixels;
    return tile->span_count > WARP_THREADS / chunks * SMALL_TILE_LOADS;
}

/* Each tile says where its sums go, so their order is free. Returns the number of large ones. */
static uint32_t sort_by_size(const struct tile_set *set, uint32_t sample_bytes, struct tile *out)
{
    uint32_t large_count = 0;
    for (size_t i = 0; i < set->tile_count; i++) {
        if (is_large(&set->tiles[i], sample_bytes))
            out[large_count++] = set->tiles[i];
    }
    for (size_t i = 0, at = large_count; i < set->tile_count; i++) {
        if (!is_large(&set->tiles[i], sample_bytes))
            out[at++] = set->tiles[i];
    }
    return large_count;
}

static bool load_pass(struct device_pass *pass, const struct tile_set *set, uint32_t sample_bytes,
                      const struct device *device, struct error *err)
{
    const char *action = "load the ROIs";
    cudaStream_t stream = device->streams[BACKEND_UPLOAD];
    size_t tile_bytes = set->tile_count * sizeof set->tiles[0];
    size_t span_bytes = set->span_count * sizeof set->spans[0];

    struct pinned staged = {0};
    bool is_loaded = device_allocate(&pass->tiles, tile_bytes, action, err) &&
                     device_allocate(&pass->spans, span_bytes, action, err) &&
                     pinned_allocate(&staged, tile_bytes + span_bytes, action, err);
    if (is_loaded) {
        pass->tile_count = (uint32_t)set->tile_count;
        pass->large_tile_count = sort_by_size(set, sample_bytes, (struct tile *)staged.host);
        memcpy(staged.host + tile_bytes, set->spans, span_bytes);
        is_loaded = cuda_check(cudaMemcpyAsync(pass->tiles, staged.host, tile_bytes,
                                               cudaMemcpyHostToDevice, stream),
                               action, err) &&
                    cuda_check(cudaMemcpyAsync(pass->spans, staged.host + tile_bytes, span_bytes,
                                               cudaMemcpyHostToDevice, stream),
                               action, err);
        struct error later;
        is_loaded = device_wait(device, is_loaded ? err : &later) && is_loaded;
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
    for (size_t i = 0; i < PASS_COUNT; i++) {
        loaded->passes[i].kernel = pass_kernels[i](plan->plane.sample_bytes);
        if (plan->passes[i].tile_count > 0 &&
            !load_pass(&loaded->passes[i], &plan->passes[i], plan->plane.sample_bytes, device, err))
            return false;
    }
    return true;
}

void device_plan_free(struct device_plan *loaded)
{
    for (size_t i = 0; i < PASS_COUNT; i++) {
        device_free(loaded->passes[i].tiles);
        device_free(loaded->passes[i].spans);
    }
}

bool device_plan_launch(const struct device_plan *loaded, struct kernel_job job,
                        uint32_t frame_count, cudaStream_t stream, struct error *err)
{
    for (size_t i = 0; i < PASS_COUNT; i++) {
        const struct device_pass *pass = &loaded->passes[i];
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
