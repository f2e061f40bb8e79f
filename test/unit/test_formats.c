#include "test/unit/unit.h"

#include <linux/videodev2.h>
#include <string.h>

#include "base/random.h"
#include "frame/format.h"

/* Both buffers have just their size, so that the address sanitizer sees any step past them. */
static void check_row(enum packing packing, uint32_t width, unsigned shift, uint64_t *random)
{
    size_t in_bytes = packing_row_bytes(packing, width);
    size_t sample_bytes = packing >= PACKING_WORDS ? 2 : 1;
    uint8_t *in = malloc(in_bytes), *out = malloc(width * sample_bytes);
    REQUIRE(in && out);
    for (size_t i = 0; i < in_bytes; i++)
        in[i] = (uint8_t)(width % 7 == 0 ? 255 : random_below(random, 256));

    unpack_row(packing, shift, in, width, out);
    for (size_t x = 0; x < width; x++) {
        uint16_t value = 0;
        memcpy(&value, out + x * sample_bytes, sample_bytes);
        assert_int_equal(value, unpack_value(packing, in, x) >> shift);
    }
    free(in);
    free(out);
}

static void vectors_equal_the_definition_at_every_width_and_shift(UNUSED_STATE)
{
    uint64_t random = 1;
    for (enum packing packing = 0; packing < PACKING_COUNT; packing++) {
        for (uint32_t width = 1; width < 100; width++) {
            for (unsigned shift = 0; shift < (packing >= PACKING_WORDS ? 16U : 1U); shift++)
                check_row(packing, width, shift, &random);
        }
    }
}

static void every_format_is_found_by_its_name_and_its_fourcc(UNUSED_STATE)
{
    for (size_t i = 0; format_at(i); i++) {
        const struct pixel_format *format = format_at(i);
        assert_ptr_equal(format_named(format->name), format);
        const struct pixel_format *in_v4l2 = format->fourcc[0] ? format : NULL;
        assert_ptr_equal(format_of_fourcc(format_fourcc(format)), in_v4l2);
        assert_true(format->is_big_endian || format_named(format->fourcc) == in_v4l2);
        assert_int_equal(format_sample_bytes(format) == 2, format->packing >= PACKING_WORDS);
    }
    assert_string_equal(format_named("rg10")->name, "SRGGB10");
    assert_string_equal(format_named("yuv420")->name, "YU12");
    assert_int_equal(format_fourcc(format_named("Y16_BE")), V4L2_PIX_FMT_Y16_BE);
    assert_string_equal(format_named("bayergb12")->name, "SGBRG12");
    assert_null(format_named("GREYS"));
    assert_null(format_named(""));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(vectors_equal_the_definition_at_every_width_and_shift),
        cmocka_unit_test(every_format_is_found_by_its_name_and_its_fourcc),
    };
    return cmocka_run_group_tests_name("formats", tests, NULL, NULL);
}
