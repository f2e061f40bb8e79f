#include "roi/coverage.h"

#include <stdlib.h>

#include "base/memory.h"

struct coverage {
    const struct plane *plane;
    bool *row_is_read; /* May be NULL, and so may the next. */
    uint8_t *cells;    /* A flag for every TILE_GRID columns of every row. */
    size_t cells_across;
};

static void mark_box(const struct coverage *coverage, struct box box)
{
    size_t first = box.x / TILE_GRID, last = (box.x + box.width - 1) / TILE_GRID;
    for (size_t y = box.y; y < box.y + box.height; y++) {
        if (coverage->row_is_read)
            coverage->row_is_read[y] = true;
        if (coverage->cells)
            memset(coverage->cells + y * coverage->cells_across + first, 1, last + 1 - first);
    }
}

static void mark_pass(const struct coverage *coverage, const struct plan_pass *pass)
{
    uint32_t reach = pass->type->reads_neighbours;
    for (size_t i = 0; i < pass->set.span_count; i++) {
        struct span span = pass->set.spans[i];
        mark_box(coverage, (struct box){span.x - reach, span.y - reach, span.length + 2 * reach,
                                        1 + 2 * reach});
    }
}

static void mark_tasks(const struct coverage *coverage, const struct task_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        mark_box(coverage, list->tasks[i].box);
}

static bool allocate_cells(struct coverage *coverage, struct error *err)
{
    coverage->cells_across = (coverage->plane->width + TILE_GRID - 1) / TILE_GRID;
    coverage->cells = memory_new(coverage->cells_across, coverage->plane->height, "the plan", err);
    return coverage->cells != NULL;
}

/* Frees the cells. */
static bool tile_cells(const struct coverage *coverage, struct tile_set *set, struct error *err)
{
    struct span_list list = {.plane = coverage->plane};
    size_t across = coverage->cells_across;
    bool is_tiled = true;
    for (size_t i = 0; is_tiled && i < across * coverage->plane->height; i++) {
        int32_t x = (int32_t)(i % across * TILE_GRID);
        is_tiled = !coverage->cells[i] ||
                   span_list_add(&list, (int32_t)(i / across), x, x + TILE_GRID, err);
    }
    is_tiled =
        is_tiled && (list.count == 0 || tiling_add(set, &list, correction_pass.tile_size, err));
    free(list.spans);
    free(coverage->cells);
    return is_tiled;
}

static bool cover_host_tasks(struct plan *plan, struct error *err)
{
    struct coverage coverage = {&plan->plane};
    if (!allocate_cells(&coverage, err))
        return false;
    mark_tasks(&coverage, &plan->host_tasks);
    return tile_cells(&coverage, &plan->host_tiles, err) && tiling_finish(&plan->host_tiles, err);
}

bool coverage_find(struct plan *plan, struct error *err)
{
    plan->row_is_read = memory_new(plan->plane.height, sizeof(bool), "the plan", err);
    struct coverage coverage = {&plan->plane, plan->row_is_read};
    if (!plan->row_is_read || (plan->correction.dark && !allocate_cells(&coverage, err)))
        return false;

    for (size_t i = 0; i < plan->pass_count; i++)
        mark_pass(&coverage, &plan->passes[i]);
    mark_tasks(&coverage, &plan->gpu_tasks);
    return (!coverage.cells || tile_cells(&coverage, &plan->passes[0].set, err)) &&
           (plan->host_tasks.count == 0 || cover_host_tasks(plan, err));
}
