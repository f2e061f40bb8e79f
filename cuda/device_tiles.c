#include "cuda/device_tiles.h"

enum {
    /* A tile goes to a single warp if no thread then loads more chunks than this. */
    SMALL_TILE_LOADS = 8,
    /* Sums by column need no merging when a tile is cut into strips, so tall tiles are cut to this
     * width. A whole 1280x1024 frame is then 20 or 40 blocks. */
    STRIP_BYTES = 256,
};

_Static_assert(PLANE_MAX_SIDE * sizeof(uint16_t) <= UINT16_MAX, "kernels take a stride as 16 bits");

/* The passes that are not listed give every tile to a warp, as in cuda/warp_walk.cuh. */
static const struct sharing {
    bool has_blocks;
    uint32_t column_bytes; /* Of the sums, if they are by column. */
} sharings[PASS_COUNT] = {
    [PASS_MOMENTS] = {true},
    [PASS_BORDER] = {true},
    [PASS_COLUMNS] = {true, sizeof(uint32_t)},
    [PASS_RIDGE] = {true, sizeof(struct ridge_column)},
    [PASS_HISTOGRAM] = {true},
};

static bool is_large(const struct tile *tile, enum pass pass, uint32_t sample_bytes)
{
    if (pass == PASS_HISTOGRAM && HISTOGRAM_SUMS(*tile) > WARP_HISTOGRAM_SUMS)
        return true;
    uint32_t pixels = CHUNK_BYTES / sample_bytes;
    uint32_t chunks = (tile->x % pixels + tile->width + pixels - 1) / pixels;
    return sharings[pass].has_blocks && tile->span_count > WARP_THREADS / chunks * SMALL_TILE_LOADS;
}

/* Spans do not overlap, so with this many pixels each has a row to itself. */
static bool is_rectangle(const struct tile *tile, const struct span *spans)
{
    return tile->pixel_count == (uint32_t)tile->width * tile->span_count &&
           spans[tile->first_span + tile->span_count - 1].y == tile->y + tile->span_count - 1;
}

uint32_t device_tiles_list(const struct tile_set *set, enum pass pass, uint32_t sample_bytes,
                           bool are_large, struct device_tile *out)
{
    uint32_t column_bytes = sharings[pass].column_bytes, count = 0;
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
