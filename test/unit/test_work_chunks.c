#include "test/unit/unit.h"

#include "cpu/work_chunks.h"
#include "test/support/conformance.h"

enum { LINE_BYTES = 64, IS_READ = 1, IS_LISTED = 2 };

static void mark_read_lines(const struct plan_pass *pass, const struct plane *plane,
                            const struct tile *tile, uint8_t *lines)
{
    const struct span *spans = pass->set.spans + tile->first_span;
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
static void each_line_is_listed_once_a_pass_by_the_first_chunk_that_reads_it(UNUSED_STATE)
{
    for (uint64_t seed = 0; seed < 40; seed++) {
        struct error err;
        struct work_chunks chunks = {0};
        struct plan *plan = conformance_plan(seed, &err);
        REQUIRE(plan && work_chunks_find(&chunks, plan, &err));
        const struct plane *plane = plan->correction.dark ? &plan->correction.plane : &plan->plane;
        uint8_t *lines = calloc(plane->bytes / LINE_BYTES, 1);
        REQUIRE(lines);

        for (const struct work_chunk *chunk = chunks.list; chunk < chunks.list + chunks.count;
             chunk++) {
            if (chunk > chunks.list && chunk->pass != chunk[-1].pass)
                memset(lines, 0, plane->bytes / LINE_BYTES);
            const uint32_t *listed = chunks.lines + chunk->first_line;
            for (size_t i = 0; i < chunk->line_count; i++) {
                assert_int_equal(lines[listed[i] / LINE_BYTES], 0);
                lines[listed[i] / LINE_BYTES] = IS_LISTED;
            }
            for (size_t i = 0; chunk->pass->type->fetches_from_list && i < chunk->tile_count; i++)
                mark_read_lines(chunk->pass, plane, &chunks.tiles[chunk->first_tile + i], lines);
            for (size_t i = 0; i < chunk->line_count; i++)
                assert_int_equal(lines[listed[i] / LINE_BYTES], IS_LISTED | IS_READ);
        }
        assert_true(chunks.line_count > 0);
        free(lines);
        work_chunks_free(&chunks);
        plan_destroy(plan);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_line_is_listed_once_a_pass_by_the_first_chunk_that_reads_it),
    };
    return cmocka_run_group_tests_name("work_chunks", tests, NULL, NULL);
}
