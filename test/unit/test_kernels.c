#include "test/unit/unit.h"

#include "cpu/backend.h"
#include "measure/passes/passes.h"
#include "test/support/conformance.h"
#include "test/support/workloads.h"

static void the_fastest_kernels_equal_the_scalar_ones_on_any_shape(UNUSED_STATE)
{
    for (uint64_t seed = 0; seed < 120; seed++) {
        struct error err;
        struct backend *backend = cpu_backend_create(true, &err);
        if (!backend || !conformance_check(backend, seed, &err))
            fail_msg("%s", err.text);
    }
}

enum { SMALL_COLUMNS = 17, SMALL_ROWS = 33, ODD_STRIDE = 38 };

static void check_rectangle(const uint8_t *pixels, uint16_t width, uint16_t height)
{
    struct span spans[SMALL_ROWS + SPAN_LOOKAHEAD] = {0};
    for (uint16_t y = 0; y < height; y++)
        spans[y] = (struct span){1, y, width};
    for (uint32_t i = 0; i < 2 * 3; i++) {
        struct plane plane = {ODD_STRIDE / 2, SMALL_ROWS, i % 2 + 1, ODD_STRIDE};
        struct cpu_frame frame = {&plane, pixels, .fetch = &(struct fetch){0}};
        struct tile tile = {.pixel_count = (uint32_t)width * height,
                            .span_count = height,
                            .x = 1,
                            .width = width,
                            .threshold = i / 2 == WEIGH_ABOVE_THRESHOLD ? 200 : 0,
                            .options[OPTION_WEIGHTING] = (uint16_t)(i / 2)};
        struct tile_moments actual, expected;
        pass_kernel(&moments_pass, true)(&frame, &tile, spans, &actual);
        pass_kernel(&moments_pass, false)(&frame, &tile, spans, &expected);
        assert_memory_equal(&actual, &expected, sizeof expected);
    }
}

/* Their totals have only 32 bits. White rows above black ones, or below, bring each to its limit.
 */
static void small_rectangles_keep_their_sums_at_the_limits(UNUSED_STATE)
{
    _Alignas(2) uint8_t pixels[SMALL_ROWS * ODD_STRIDE + PLANE_ALIGNMENT];
    fill_randomly(pixels, sizeof pixels, 1);
    for (size_t i = 0; i < (size_t)SMALL_COLUMNS * SMALL_ROWS; i++)
        check_rectangle(pixels, (uint16_t)(i % SMALL_COLUMNS + 1),
                        (uint16_t)(i / SMALL_COLUMNS + 1));
    for (size_t i = 0; i < 2 * (size_t)SMALL_ROWS; i++) {
        memset(pixels, i % 2 ? 0 : UINT8_MAX, sizeof pixels);
        memset(pixels, i % 2 ? UINT8_MAX : 0, i / 2 * ODD_STRIDE);
        for (size_t height = 1; height <= SMALL_ROWS; height++)
            check_rectangle(pixels, 16, (uint16_t)height);
    }
}

static void check_tile(const struct tile_set *set, const struct tile *tile, struct tile_size size)
{
    uint32_t pixels = 0, max_spans = size.spans;
    assert_in_range(tile->span_count, 1, max_spans);
    for (const struct span *span = set->spans + tile->first_span;
         span < set->spans + tile->first_span + tile->span_count; span++) {
        assert_in_range(span->y, tile->y, tile->y + size.rows - 1);
        assert_in_range(span->x, tile->x, tile->x + tile->width - span->length);
        pixels += span->length;
    }
    assert_int_equal(pixels, tile->pixel_count);
    assert_in_range(tile->x % TILE_GRID + tile->width, 1, size.columns);
    assert_int_equal(tile->sums_offset % SUMS_ALIGNMENT, 0);
}

static void check_use(const struct plan *plan, size_t roi, const struct measurement *measurement,
                      size_t use)
{
    const struct plan_pass *pass = measurement->passes[use];
    struct tile_size size = pass->type->tile_size;
    if (measurement->type->passes[use].resize)
        measurement->type->passes[use].resize(&size, measurement->settings);
    uint32_t pixels = 0, pixel_count = plan->rois[roi].pixel_count;
    for (uint32_t tile = pass->first_tiles[roi]; tile < pass->first_tiles[roi + 1]; tile++) {
        check_tile(&pass->set, &pass->set.tiles[tile], size);
        pixels += pass->set.tiles[tile].pixel_count;
    }
    bool reads_a_part = pass->type->reads_border || pass->type->reads_neighbours;
    assert_in_range(pixels, reads_a_part ? 0 : pixel_count, pixel_count);
}

static void tiles_keep_their_limits_and_cover_each_roi(UNUSED_STATE)
{
    for (uint64_t seed = 0; seed < 120; seed++) {
        struct error err;
        struct plan *plan = conformance_plan(seed, &err);
        REQUIRE(plan);
        for (size_t roi = 0; roi < plan->roi_count; roi++) {
            const struct roi_settings *settings = plan->rois[roi].section->settings;
            for (size_t i = 0; i < settings->measurement_count * MEASURE_MAX_PASSES; i++) {
                const struct measurement *own = &settings->measurements[i / MEASURE_MAX_PASSES];
                if (own->passes[i % MEASURE_MAX_PASSES])
                    check_use(plan, roi, own, i % MEASURE_MAX_PASSES);
            }
        }
        plan_destroy(plan);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_fastest_kernels_equal_the_scalar_ones_on_any_shape),
        cmocka_unit_test(small_rectangles_keep_their_sums_at_the_limits),
        cmocka_unit_test(tiles_keep_their_limits_and_cover_each_roi),
    };
    return cmocka_run_group_tests_name("kernels", tests, NULL, NULL);
}
