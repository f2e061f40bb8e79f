#include "test/unit/unit.h"

#include "cpu/backend.h"
#include "test/support/conformance.h"

static void the_fastest_kernels_equal_the_scalar_ones_on_any_shape(UNUSED_STATE)
{
    for (uint64_t seed = 0; seed < 120; seed++) {
        struct error err;
        struct backend *backend = cpu_backend_create(true, &err);
        if (!backend || !conformance_check(backend, seed, &err))
            fail_msg("%s", err.text);
    }
}

static void check_tile(const struct tile_set *set, const struct tile *tile,
                       const struct pass_type *pass)
{
    uint32_t pixels = 0, max_spans = pass->max_spans;
    assert_in_range(tile->span_count, 1, max_spans);
    for (const struct span *span = set->spans + tile->first_span;
         span < set->spans + tile->first_span + tile->span_count; span++) {
        assert_in_range(span->y, tile->y, tile->y + pass->max_rows - 1);
        assert_in_range(span->x, tile->x, tile->x + tile->width - span->length);
        pixels += span->length;
    }
    assert_int_equal(pixels, tile->pixel_count);
    assert_in_range(tile->x % TILE_GRID + tile->width, 1, pass->max_columns);
    assert_int_equal(tile->sums_offset % SUMS_ALIGNMENT, 0);
}

static void tiles_keep_their_limits_and_cover_each_roi(UNUSED_STATE)
{
    for (uint64_t seed = 0; seed < 120; seed++) {
        struct error err;
        struct plan *plan = conformance_plan(seed, &err);
        REQUIRE(plan);
        for (size_t i = 0; i < plan->roi_count * PASS_COUNT; i++) {
            const struct plan_roi *roi = &plan->rois[i / PASS_COUNT];
            const struct tile_set *set = &plan->passes[i % PASS_COUNT];
            struct tile_range range = roi->tiles[i % PASS_COUNT];
            struct pass_type type =
                pass_type_for((enum pass)(i % PASS_COUNT), &roi->section->settings);
            uint32_t pixels = 0;
            for (uint32_t tile = range.first; tile < range.first + range.count; tile++) {
                check_tile(set, &set->tiles[tile], &type);
                pixels += set->tiles[tile].pixel_count;
            }
            bool reads_a_part = i % PASS_COUNT == PASS_BORDER || i % PASS_COUNT == PASS_FOCUS;
            assert_in_range(pixels, range.count > 0 && !reads_a_part ? roi->pixel_count : 0,
                            roi->pixel_count);
        }
        plan_destroy(plan);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_fastest_kernels_equal_the_scalar_ones_on_any_shape),
        cmocka_unit_test(tiles_keep_their_limits_and_cover_each_roi),
    };
    return cmocka_run_group_tests_name("kernels", tests, NULL, NULL);
}
