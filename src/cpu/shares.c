#include "cpu/shares.h"

#include "base/memory.h"

/* Some microseconds of work. Starting a span takes about as long as that many pixels. */
enum { SHARE_PIXELS = 32768, SPAN_PIXELS = 32 };

bool shares_find(struct shares *shares, const struct plan *plan, struct error *err)
{
    for (enum pass pass = 0; pass < PASS_COUNT; pass++) {
        const struct tile_set *set = &plan->passes[pass];
        for (uint32_t first = 0, end = 0; first < set->tile_count; first = end) {
            for (size_t pixels = 0; pixels < SHARE_PIXELS && end < set->tile_count; end++)
                pixels +=
                    set->tiles[end].pixel_count + (size_t)set->tiles[end].span_count * SPAN_PIXELS;

            struct share *list = memory_grow(shares->list, &shares->capacity, shares->count + 1,
                                             sizeof *list, "the plan", err);
            if (!list)
                return false;
            shares->list = list;
            list[shares->count++] = (struct share){pass, {first, end - first}};
            shares->correction_count += pass == PASS_CORRECT;
        }
    }
    return true;
}
