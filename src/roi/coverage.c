#include "roi/coverage.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "roi/pass.h"

/* A flag for every TILE_GRID columns of every row. */
struct cells {
    uint8_t *flags;
    size_t across;
};

static void mark_pass(struct plan *plan, enum pass pass, struct cells cells)
{
    const struct tile_set *set = &plan->passes[pass];
    size_t reach = pass_types[pass].reads_neighbours;
    for (const struct span *span = set->spans; span < set->spans + set->span_count; span++) {
        size_t first = (span->x - reach) / TILE_GRID;
        size_t last = ((size_t)span->x + span->length - 1 + reach) / TILE_GRID;
        for (size_t y = span->y - reach; y <= span->y + reach; y++) {
            plan->row_is_read[y] = true;
            if (cells.flags)
                memset(cells.flags + y * cells.across + first, 1, last + 1 - first);
        }
    }
}

static bool tile_cells(struct plan *plan, struct cells cells, struct error *err)
{
    struct span_list list = {.plane = &plan->plane};
    bool is_tiled = true;
    for (size_t i = 0; is_tiled && i < cells.across * plan->plane.height; i++) {
        int32_t x = (int32_t)(i % cells.across * TILE_GRID);
        is_tiled = !cells.flags[i] ||
                   span_list_add(&list, (int32_t)(i / cells.across), x, x + TILE_GRID, err);
    }
    is_tiled = is_tiled && (list.count == 0 || tiling_add(&plan->passes[PASS_CORRECT], &list,
                                                          &pass_types[PASS_CORRECT], err));
    free(list.spans);
    return is_tiled;
}

bool coverage_find(struct plan *plan, struct error *err)
{
    struct cells cells = {.across = (plan->plane.width + TILE_GRID - 1) / TILE_GRID};
    plan->row_is_read = memory_new(plan->plane.height, sizeof(bool), "the plan", err);
    if (!plan->row_is_read ||
        (plan->correction.dark &&
         !(cells.flags = memory_new(cells.across, plan->plane.height, "the plan", err))))
        return false;

    for (enum pass pass = 0; pass < PASS_COUNT; pass++) {
        if (plan->passes[pass].span_count > 0)
            mark_pass(plan, pass, cells);
    }
    bool is_found = !cells.flags || tile_cells(plan, cells, err);
    free(cells.flags);
    return is_found;
}
