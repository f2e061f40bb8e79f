#include "test/unit/unit.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/random.h"
#include "wire/json.h"
#include "wire/json_frame.h"
#include "wire/message.h"

static const char *real(double value)
{
    static char text[JSON_NUMBER_BYTES + JSON_SLACK_BYTES];
    *json_put_real(text, value) = '\0';
    return text;
}

static void reals_at_the_edges(UNUSED_STATE)
{
    assert_string_equal(real(0), "0.0");
    assert_string_equal(real(-0.0), "0.0");
    assert_string_equal(real(-412.5), "-412.5");
    assert_string_equal(real(1.0 / 3), "0.333333333333");
    assert_string_equal(real(0.00002 / 3 * 10), "0.0000666666666667");
    assert_string_equal(real(9.9999999999999), "10.0");
    assert_string_equal(real(17592186044415.0), "17592186044415.0");
    assert_string_equal(real(-1.5e-300), "-1.50000000000e-300");
    assert_string_equal(real(NAN), "null");
    assert_string_equal(real(INFINITY), "null");
}

static void reals_keep_twelve_digits(UNUSED_STATE)
{
    uint64_t random = 1;
    for (int i = 0; i < 100000; i++) {
        double value =
            ldexp((double)(int64_t)random_next(&random), (int)random_below(&random, 120) - 110);
        assert_true(fabs(strtod(real(value), NULL) - value) <= 5.01e-12 * fabs(value));
    }
}

static void integers_equal_printf(UNUSED_STATE)
{
    char ours[JSON_NUMBER_BYTES + JSON_SLACK_BYTES], theirs[32];
    for (uint64_t power = 1, digits = 1; digits <= 20; power *= 10, digits++) {
        for (uint64_t value = power - 2; value != power + 2; value++) {
            *json_put_unsigned(ours, value) = '\0';
            snprintf(theirs, sizeof theirs, "%" PRIu64, value);
            assert_string_equal(ours, theirs);
        }
    }
    uint64_t random = 1;
    for (uint64_t i = 0; i < 100000; i++) {
        uint64_t value = i < 10000 ? i * 10001 : random_next(&random) >> i % 64;
        *json_put_unsigned(ours, value) = '\0';
        snprintf(theirs, sizeof theirs, "%" PRIu64, value);
        assert_string_equal(ours, theirs);
    }
    *json_put_signed(ours, INT64_MIN) = '\0';
    assert_string_equal(ours, "-9223372036854775808");
}

static void base64_pads_as_rfc_4648_says(UNUSED_STATE)
{
    const char *expected[] = {"\"\"", "\"Zg==\"", "\"Zm8=\"", "\"Zm9v\"", "\"Zm9vYg==\""};
    for (size_t count = 0; count < COUNT_OF(expected); count++) {
        char text[16];
        *json_put_base64(text, (const uint8_t *)"foob", count) = '\0';
        assert_string_equal(text, expected[count]);
        assert_int_equal(strlen(text), json_base64_bytes(count));
    }
}

static void the_longest_frame_fits_its_bound(UNUSED_STATE)
{
    const struct wire_field fields[] = {
        {"i", FIELD_INTEGER, .length = 1, .name_length = 1},
        {"r", FIELD_REAL, {AXIS_WIDTH}, .offset = 8, .length = 2, .name_length = 1}};
    const struct wire_section section = {.name = "a",
                                         .count = 1,
                                         .rois = &(struct wire_roi){".16383.16383", .width = 2},
                                         .offset = sizeof(struct record_header),
                                         .fields = fields,
                                         .field_count = 2};
    const struct wire_layout layout = {.sections = &section, .section_count = 1};
    struct {
        struct record_header header;
        int64_t integer;
        double reals[2];
    } record = {
        {UINT64_MAX, INT64_MIN, INT64_MIN, UINT32_MAX, 0}, INT64_MIN, {-2e-5 / 1.7, -1e-300}};

    struct buffer out = {0};
    json_frame_append(&layout, &record.header, UINT32_MAX, &out);
    assert_in_range(out.size + 1, 200, json_frame_max_bytes(&layout));

    buffer_clear(&out);
    record.integer = -1;
    record.reals[0] = NAN;
    json_frame_append(&layout, &record.header, 0, &out);
    const char nulls[] = "{\"a.16383.16383\":{\"i\":null,\"r\":[null,-1";
    assert_non_null(memmem(out.data, out.size, nulls, strlen(nulls)));
    buffer_free(&out);
}

static void a_short_hello_keeps_what_clients_cannot_infer(UNUSED_STATE)
{
    const struct wire_field fields[] = {{"x", FIELD_REAL, .unit = "px", .length = 1},
                                        {"y", FIELD_REAL, .unit = "mm", .length = 1},
                                        {"lit", FIELD_INTEGER, .length = 1},
                                        {"histogram", FIELD_INTEGER, {16}, .length = 16},
                                        {"pixels", FIELD_INTEGER, .length = 1},
                                        {"spectrum", FIELD_BYTES, {8, 4}, .length = 32}};
    const struct wire_section section = {.name = "a",
                                         .count = 1,
                                         .rois = &(struct wire_roi){""},
                                         .fields = fields,
                                         .field_count = COUNT_OF(fields)};
    const struct wire_layout layout = {.sections = &section, .section_count = 1};
    struct message message = {MESSAGE_HELLO,
                              .hello = {.name = "", .backend = "cpu", .layout = &layout}};
    struct buffer full = {0}, out = {0};
    message_encode(&message, ENCODING_JSON, 1, &full);

    message.hello.max_bytes = full.size;
    message_encode(&message, ENCODING_JSON, 1, &out);
    assert_string_equal(buffer_text(&out), buffer_text(&full));

    buffer_clear(&out);
    message.hello.max_bytes--;
    message_encode(&message, ENCODING_JSON, 1, &out);
    const char *const endings[] = {
        "\"length\":1},{\"name\":\"y\"",         "\"shape\":[],\"unit\":\"mm\"},{\"name\":\"lit\"",
        "\"length\":1},{\"name\":\"histogram\"", "\"length\":16},{\"name\":\"pixels\"",
        "\"shape\":[]},{\"name\":\"spectrum\"",  "\"shape\":[8,4]}]}]}\n"};
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        assert_non_null(strstr(buffer_text(&out), endings[i]));
    buffer_free(&full);
    buffer_free(&out);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reals_at_the_edges),
        cmocka_unit_test(reals_keep_twelve_digits),
        cmocka_unit_test(integers_equal_printf),
        cmocka_unit_test(base64_pads_as_rfc_4648_says),
        cmocka_unit_test(the_longest_frame_fits_its_bound),
        cmocka_unit_test(a_short_hello_keeps_what_clients_cannot_infer),
    };
    return cmocka_run_group_tests_name("json", tests, NULL, NULL);
}
