#include "test/unit/unit.h"

#include "cpu/backend.h"
#include "measure/fields.h"
#include "test/support/rois.h"
#include "test/support/workloads.h"

enum { ROI_COUNT = 70, SIDE = 96, UNWRITTEN = 0xa5 };

struct measured {
    struct backend_listener listener;
    struct plan *plan;
    struct backend *backend;
    struct batch_result result;
};

/* Squares from 1x1 on, so that sums of every size are there. A `level` of -1 gives random pixels.
 */
static void measure_squares(struct measured *out, const char *measures,
                            struct background background, int level)
{
    struct error err;
    struct roi_settings rois[ROI_COUNT];
    for (int32_t i = 0; i < ROI_COUNT; i++) {
        rois[i] = roi_make(rect_make(i % 7, i % 5, i + 1, i + 1), measures);
        rois[i].background = background;
        rois[i].threshold.value = i % 3 == 2 ? 60000 : 0;
    }
    struct plan_request request = {plane_make(SIDE, SIDE, 2), UINT16_MAX, rois, ROI_COUNT};
    out->listener = backend_null_listener(NULL);
    REQUIRE(out->plan = plan_compile(&request, &err));
    REQUIRE(out->backend = cpu_backend_create(true, &err));

    const struct backend_ops *ops = out->backend->ops;
    uint8_t *frame = ops->allocate_frames(out->backend, &request.plane, 1, &err);
    REQUIRE(frame && backend_load(out->backend, out->plan, 1, &out->listener, &err));
    if (level < 0)
        fill_randomly(frame, request.plane.bytes, 1);
    else
        memset(frame, level, request.plane.bytes);
    REQUIRE(ops->submit(out->backend, (struct batch){0, 1}, &err));
    REQUIRE(ops->collect(out->backend, &out->result, &err) == COLLECT_DONE);
}

static void measured_free(struct measured *measured)
{
    measured->backend->ops->destroy(measured->backend);
    plan_destroy(measured->plan);
}

static uint8_t *derive(const struct measured *measured, struct derivation *derivation, uint64_t seq)
{
    size_t bytes = measured->plan->layout.record_bytes;
    struct record_header *record = malloc(bytes);
    REQUIRE(record && derivation);
    memset(record, UNWRITTEN, bytes);
    *record = (struct record_header){.seq = seq};
    measure_frames(derivation, &(struct summed_frame){measured->result.sums, .record = record}, 1,
                   NULL);
    return (uint8_t *)record;
}

static uint8_t *derive_all(const struct measured *measured)
{
    struct error err;
    struct derivation *derivation = derivation_compile(measured->plan, NULL, NULL, &err);
    uint8_t *record = derive(measured, derivation, 0);
    assert_true(derivation_is_whole(derivation, 0));
    derivation_destroy(derivation);
    return record;
}

/* A background of 0 only adds `net`, but an ROI that has one is not simple. */
static void simple_rois_get_the_bytes_of_the_general_code(UNUSED_STATE)
{
    const int levels[] = {-1, 0, UINT8_MAX};
    for (size_t i = 0; i < 2 * COUNT_OF(levels); i++) {
        const char *measures = i % 2 ? "stats" : "centroid";
        struct measured simple, general;
        measure_squares(&simple, measures, (struct background){0}, levels[i / 2]);
        measure_squares(&general, measures, (struct background){{0, 1}}, levels[i / 2]);
        uint8_t *actual = derive_all(&simple), *expected = derive_all(&general);
        for (size_t roi = 0; roi < ROI_COUNT; roi++)
            assert_memory_equal(actual + simple.plan->rois[roi].record_offset,
                                expected + general.plan->rois[roi].record_offset,
                                simple.plan->layout.sections[roi].stride);
        free(actual);
        free(expected);
        measured_free(&simple);
        measured_free(&general);
    }
}

static void unread_fields_are_skipped_until_all_are_wanted(UNUSED_STATE)
{
    struct error err;
    struct measured measured;
    measure_squares(&measured, "stats centroid focus", (struct background){0}, -1);
    const struct wire_layout *layout = &measured.plan->layout;
    const struct wire_section *section = &layout->sections[9];
    const struct wire_field *x = &section->fields[8], *sigma_x = &section->fields[10];
    assert_string_equal(x->name, "x");

    bool *is_read = calloc(layout->record_bytes / FIELD_ALIGNMENT, sizeof *is_read);
    REQUIRE(is_read);
    size_t read = section->offset + x->offset;
    is_read[read / FIELD_ALIGNMENT] = true;
    struct derivation *derivation = derivation_compile(measured.plan, is_read, NULL, &err);
    uint8_t *whole = derive_all(&measured), *partial = derive(&measured, derivation, 5);
    assert_memory_equal(partial + read, whole + read, sizeof(double));
    for (size_t at = sizeof(struct record_header); at < layout->record_bytes; at++) {
        if (at < section->offset + section->fields[6].offset ||
            at >= section->offset + sigma_x->offset)
            assert_int_equal(partial[at], UNWRITTEN);
    }

    derivation_want_all(derivation, true);
    uint8_t *wanted = derive(&measured, derivation, 6);
    size_t header = sizeof(struct record_header);
    assert_memory_equal(wanted + header, whole + header, layout->record_bytes - header);
    assert_false(derivation_is_whole(derivation, 5));
    assert_true(derivation_is_whole(derivation, 6));

    free(wanted);
    free(partial);
    free(whole);
    free(is_read);
    derivation_destroy(derivation);
    measured_free(&measured);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(simple_rois_get_the_bytes_of_the_general_code),
        cmocka_unit_test(unread_fields_are_skipped_until_all_are_wanted),
    };
    return cmocka_run_group_tests_name("fields", tests, NULL, NULL);
}
