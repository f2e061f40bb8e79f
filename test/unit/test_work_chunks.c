#include "test/unit/unit.h"

#include "cpu/work_chunks.h"
#include "test/support/conformance.h"

enum { LINE_BYTES = 64, IS_READ = 1, IS_LISTED = 2 };

static void mark_read_lines(const struct plan *plan, const struct plane *plane,
                            const struct tile *tile, uint8_t *lines)
{
    const struct span *spans = plan->passes[PASS_MOMENTS].spans + tile->first_span;
    for (const struct span *span = spans; span < spans + tile->span_count; span++) {
        for (size_t x = span->x; x < (size_t)span->x + span->length; x++) {
            uint8_t *line =
                &lines[((size_t)span->y * plane->stride + x * plane->sample_bytes) / LINE_BYTES];
            REQUIRE(*line & IS_LISTED);
            *line |= IS_READ;
        }
    }
}

/* A wrong list would give the right sums, only slowly. */
static void each_line_is_listed_once_and_by_the_first_share_that_reads_it(UNUSED_STATE)
{
    for (uint64_t seed = 0; seed < 40; seed++) {
        struct error err;
        struct shares shares = {0};
        struct plan *plan = conformance_plan(seed, &err);
        REQUIRE(plan && shares_find(&shares, plan, &err));
        const struct plane *plane = plan->correction.dark ? &plan->correction.plane : &plan->plane;
        uint8_t *lines = calloc(plane->bytes / LINE_BYTES, 1);
        REQUIRE(lines);

        for (const struct share *share = shares.list; share < shares.list + shares.count; share++) {
            const uint32_t *listed = shares.lines + share->first_line;
            for (size_t i = 0; i < share->line_count; i++) {
                assert_int_equal(lines[listed[i] / LINE_BYTES], 0);
                lines[listed[i] / LINE_BYTES] = IS_LISTED;
            }
            for (size_t i = 0; share->pass == PASS_MOMENTS && i < share->tile_count; i++)
                mark_read_lines(plan, plane, &shares.tiles[share->first_tile + i], lines);
            for (size_t i = 0; i < share->line_count; i++)
                assert_int_equal(lines[listed[i] / LINE_BYTES], IS_LISTED | IS_READ);
        }
        assert_true(shares.line_count > 0);
        free(lines);
        shares_free(&shares);
        plan_destroy(plan);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_line_is_listed_once_and_by_the_first_share_that_reads_it),
    };
    return cmocka_run_group_tests_name("shares", tests, NULL, NULL);
}
