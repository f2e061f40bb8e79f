#include "test/unit/unit.h"

#include <string.h>

#include "base/random.h"
#include "imageio/pgm.h"
#include "imageio/y4m.h"

static const struct {
    image_parser *parse;
    const char *text;
} samples[] = {
    {pgm_parse_header, "P5\r\n# a comment\r\n640 48\r\n4095\r\n"},
    {y4m_parse_header, "YUV4MPEG2 W640 H48 F30000:1001 Ip C420p12 XCOLORRANGE=LIMITED\n"},
};

/* From an allocation of the exact size, so that ASan sees a read past it. */
static enum parse_result parse_exactly(size_t sample, const char *text, size_t count,
                                       struct image_header *header)
{
    uint8_t *bytes = malloc(count);
    REQUIRE(bytes);
    memcpy(bytes, text, count);
    struct error err;
    size_t used = 0;
    enum parse_result result = samples[sample].parse(bytes, count, header, &used, &err);
    free(bytes);
    assert_in_range(used, result == PARSE_DONE, count);
    return result;
}

static void a_header_may_arrive_a_byte_at_a_time(UNUSED_STATE)
{
    for (size_t i = 0; i < COUNT_OF(samples); i++) {
        struct image_header header;
        size_t length = strlen(samples[i].text);
        for (size_t count = 1; count < length; count++)
            assert_int_equal(parse_exactly(i, samples[i].text, count, &header), PARSE_NEEDS_MORE);
        assert_int_equal(parse_exactly(i, samples[i].text, length, &header), PARSE_DONE);
        assert_true(header.width == 640 && header.height == 48 && header.max_value == 4095);
    }
}

static void a_damaged_header_is_refused_or_within_the_limits(UNUSED_STATE)
{
    uint64_t random = 1;
    for (size_t round = 0; round < 20000; round++) {
        char text[80];
        size_t sample = round % COUNT_OF(samples), length = strlen(samples[sample].text);
        memcpy(text, samples[sample].text, length);
        for (int change = 0; change < 2; change++)
            text[random_below(&random, (uint32_t)length)] =
                "0 9\n#-C\0\xff"[random_below(&random, 9)];

        struct image_header header;
        if (parse_exactly(sample, text, length, &header) != PARSE_DONE)
            continue;
        assert_in_range(header.width, 1, PLANE_MAX_SIDE);
        assert_in_range(header.height, 1, PLANE_MAX_SIDE);
        assert_in_range(header.max_value, 1, (1U << header.format->bits) - 1);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_header_may_arrive_a_byte_at_a_time),
        cmocka_unit_test(a_damaged_header_is_refused_or_within_the_limits),
    };
    return cmocka_run_group_tests_name("image_header", tests, NULL, NULL);
}
