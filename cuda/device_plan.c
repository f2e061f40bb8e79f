#include "cuda/device_plan.h"

#include <string.h>

enum {
    /* A tile goes to a single warp if no thread then loads more chunks than this. */
    SMALL_TILE_LOADS = 8,
    /* Sums by column need no merging when a tile is cut into strips, so tall tiles are cut to this
     * width. A whole 1280x1024 frame is then 20 or 40 blocks. */
    STRIP_BYTES = 256,
};

_Static_assert(PLANE_MAX_SIDE <= UINT16_MAX, "kernels take a row and a map's pitch as 16 bits");

static bool is_large(const struct tile *tile, const struct pass *pass, uint32_t sample_bytes)
{
    if (pass->needs_block && pass->needs_block(tile))
        return true;
    uint32_t pixels = CHUNK_BYTES / sample_bytes;
    uint32_t chunks = (tile->x % pixels + tile->width + pixels - 1) / pixels;
    return pass->takes_blocks && tile->span_count > WARP_THREADS / chunks * SMALL_TILE_LOADS;
}

/* Spans do not overlap, so with this many pixels each has a row to itself. */
static bool is_rectangle(const struct tile *tile, const struct span *spans)
{
    return tile->pixel_count == (uint32_t)tile->width * tile->span_count &&
           spans[tile->first_span + tile->span_count - 1].y == tile->y + tile->span_count - 1;
}

/* Returns the number of tiles that get a block each, or with `are_large` false, a warp each. Writes
 * them too, in the plan's order, unless `out` is NULL. */
static uint32_t list_tiles(const struct tile_set *set, const struct pass *pass,
                           uint32_t sample_bytes, bool are_large, struct device_tile *out)
{
    uint32_t column_bytes = pass->column_bytes, count = 0;
    for (const struct tile *tile = set->tiles; tile < set->tiles + set->tile_count; tile++) {
        if (is_large(tile, pass, sample_bytes) != are_large)
            continue;
        uint32_t most_columns =
            are_large && column_bytes ? STRIP_BYTES / sample_bytes : tile->width;
        for (uint32_t x = 0; x < tile->width; x += most_columns, count++) {
            if (!out)
                continue;
            out[count].tile = *tile;
            out[count].tile.x = (uint16_t)(tile->x + x);
            out[count].tile.width = (uint16_t)MIN(most_columns, tile->width - x);
            out[count].tile.sums_offset += x * column_bytes;
            out[count].is_rectangle = is_rectangle(tile, set->spans);
        }
    }
    return count;
}

static bool load_pass(struct device_pass *loaded, const struct plan *plan,
                      const struct plan_pass *planned, const struct device *device,
                      struct error *err)
{
    const char *action = "load the ROIs";
    const struct tile_set *set = &planned->set;
    const struct pass *pass = planned->type;
    if (!pass->cuda)
        return error_set(err, "the %s pass has no CUDA kernel", pass->name);
    uint32_t sample_bytes = plan_plane_for(plan, pass)->sample_bytes;
    loaded->reads_corrected = plan_plane_for(plan, pass) != &plan->plane;
    loaded->channel = planned->channel;
    loaded->kernel = pass->cuda(sample_bytes);
    loaded->large_tile_count = list_tiles(set, pass, sample_bytes, true, NULL);
    loaded->tile_count =
        loaded->large_tile_count + list_tiles(set, pass, sample_bytes, false, NULL);
    size_t tile_bytes =
        round_up(loaded->tile_count * sizeof loaded->tiles[0], sizeof set->spans[0]);
    size_t span_bytes = set->span_count * sizeof set->spans[0];

    struct pinned staged = {0};
    bool is_loaded = device_allocate(&loaded->tiles, tile_bytes + span_bytes, action, err) &&
                     pinned_allocate(&staged, tile_bytes + span_bytes, action, err);
    if (is_loaded) {
        struct device_tile *tiles = memset(staged.host, 0, tile_bytes);
        loaded->spans = (struct span *)((uint8_t *)loaded->tiles + tile_bytes);
        list_tiles(set, pass, sample_bytes, true, tiles);
        list_tiles(set, pass, sample_bytes, false, tiles + loaded->large_tile_count);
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

static void find_bands(struct row_bands *found, const bool *row_is_read, uint32_t height)
{
    struct row_band bands[MAX_UPLOAD_BANDS + 1] = {{0}};
    size_t count = 0;
    for (uint32_t row = 0; row_is_read && row < height; row++) {
        if (!row_is_read[row])
            continue;
        if (count == 0 || !row_is_read[row - 1])
            bands[count++] = (struct row_band){.first = row};
        bands[count - 1].count++;
        if (count > MAX_UPLOAD_BANDS)
            close_smallest_gap(bands, count--);
    }
    memcpy(found->list, bands, sizeof found->list);
    found->count = count;
}

static bool load_correction(struct device_correction *loaded, const struct plan *plan,
                            uint32_t max_batch, const struct device *device, struct error *err)
{
    const struct correction *correction = &plan->correction;
    if (!correction->dark)
        return true;

    /* In frames' worth: the dark map, twice as much of gains, and the slots. Those go up as zeros,
     * since kernels load whole chunks before they mask them. */
    const char *action = "load the correction";
    size_t frame_bytes = correction->plane.bytes, bytes = (3 + max_batch + 1) * frame_bytes;
    struct pinned staged = {0};
    bool is_loaded = device_allocate(&loaded->memory, bytes, action, err) &&
                     pinned_allocate(&staged, bytes, action, err);
    if (is_loaded) {
        loaded->maps = correction_maps(correction);
        loaded->maps.dark = (const uint16_t *)loaded->memory;
        loaded->maps.gain = (const uint32_t *)(loaded->memory + frame_bytes);
        loaded->frames = loaded->memory + 3 * frame_bytes;
        loaded->slot_count = max_batch + 1;

        memcpy(staged.host, correction->dark, frame_bytes);
        memcpy(staged.host + frame_bytes, correction->gain, 2 * frame_bytes);
        memset(staged.host + 3 * frame_bytes, 0, loaded->slot_count * frame_bytes);
        is_loaded = device_upload(device, loaded->memory, staged.host, bytes, action, err);
    }
    pinned_free(&staged);
    return is_loaded;
}

static bool load_masks(struct device_plan *loaded, const struct task_list *list,
                       const struct device *device, struct error *err)
{
    const char *action = "load the plugins' masks";
    size_t bytes = 0;
    for (size_t i = 0; i < list->count; i++)
        bytes += box_area(list->tasks[i].box);
    if (bytes == 0)
        return true;

    struct pinned staged = {0};
    bool is_loaded = device_allocate(&loaded->masks, bytes, action, err) &&
                     pinned_allocate(&staged, bytes, action, err);
    uint8_t *out = staged.host;
    for (size_t i = 0; is_loaded && i < list->count; i++)
        out = mempcpy(out, list->tasks[i].instance->mask, box_area(list->tasks[i].box));
    is_loaded = is_loaded && device_upload(device, loaded->masks, staged.host, bytes, action, err);
    pinned_free(&staged);
    return is_loaded;
}

bool device_plan_load(struct device_plan *loaded, const struct plan *plan, uint32_t max_batch,
                      const struct device *device, struct error *err)
{
    for (size_t i = 0; i < CHANNEL_COUNT; i++)
        find_bands(&loaded->bands[i], plan->channels[i].row_is_read, plan->plane.height);
    for (size_t i = 0; i < plan->pass_count; i++) {
        if (plan->passes[i].set.tile_count > 0 &&
            !load_pass(&loaded->passes[loaded->pass_count++], plan, &plan->passes[i], device, err))
            return false;
    }
    return load_correction(&loaded->correction, plan, max_batch, device, err) &&
           load_masks(loaded, &plan->gpu_tasks, device, err);
}

void device_plan_free(struct device_plan *loaded)
{
    for (size_t i = 0; i < loaded->pass_count; i++)
        device_free(loaded->passes[i].tiles);
    device_free(loaded->correction.memory);
    device_free(loaded->masks);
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
                        const struct frame_slots frames[CHANNEL_COUNT], uint32_t frame_count,
                        cudaStream_t stream, struct error *err)
{
    for (size_t i = 0; i < loaded->pass_count; i++) {
        const struct device_pass *pass = &loaded->passes[i];
        batch_job.frames = frames[pass->channel].pixels;
        batch_job.slot_count = frames[pass->channel].slot_count;
        batch_job.first_slot = frames[pass->channel].first_slot;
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
