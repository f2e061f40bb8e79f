#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "output/file/tail.h"
#include "test/support/results_file.h"
#include "test/unit/unit.h"

static struct tail tail_of(const char *bytes, size_t size)
{
    int fd = memfd_create("results", 0);
    assert_int_equal(write(fd, bytes, size), size);
    struct tail tail;
    assert_int_equal(tail_examine(fd, (off_t)size, &tail), 0);
    close(fd);
    return tail;
}

static void a_record_that_is_cut_anywhere_is_found_after_any_encoding(UNUSED_STATE)
{
    for (enum encoding first = 0; first <= ENCODING_CSV; first++) {
        for (enum encoding second = 0; second <= ENCODING_CSV; second++) {
            struct buffer file = results_file_run(first, 2);
            for (enum message_type type = MESSAGE_HELLO; type <= MESSAGE_GAP; type++) {
                size_t start = file.size;
                results_file_add(&file, second, type, SMALL_RECORD_BYTES, NULL);
                for (size_t size = start; size <= file.size; size++) {
                    bool is_open = results_file_is_open(&file, start, size, second);
                    struct tail tail = tail_of(file.data, size);
                    assert_int_equal(tail.lacks_line_feed, is_open);
                    assert_int_equal(tail.may_be_cut, is_open && second == ENCODING_CSV);
                    assert_int_equal(tail.torn_bytes,
                                     is_open || size == file.size ? 0 : size - start);
                }
            }
            buffer_free(&file);
        }
    }
}

static void a_run_behind_a_torn_record_is_kept(UNUSED_STATE)
{
    for (enum encoding later = 0; later <= ENCODING_CSV; later++) {
        struct buffer run = results_file_run(later, 2);
        for (size_t kept = 1; kept < 40; kept++) {
            struct buffer file = results_file_run(ENCODING_BINARY, 1);
            size_t start = file.size;
            results_file_add(&file, ENCODING_BINARY, MESSAGE_FRAME,
                             kept % 2 ? SMALL_RECORD_BYTES : 9000, NULL);
            file.size = start + kept;
            buffer_append(&file, run.data, run.size);
            assert_int_equal(tail_of(file.data, file.size).torn_bytes, 0);

            start = file.size;
            results_file_add(&file, later, MESSAGE_FRAME, SMALL_RECORD_BYTES, NULL);
            assert_int_equal(tail_of(file.data, start + 20).torn_bytes, 20);
            buffer_free(&file);
        }
        buffer_free(&run);
    }
}

static void pixels_that_spell_torn_records_are_kept(UNUSED_STATE)
{
    for (enum encoding spelt = 0; spelt <= ENCODING_CSV; spelt++) {
        struct buffer pixels = results_file_run(spelt, 3),
                      file = results_file_run(ENCODING_BINARY, 0);
        pixels.size -= 5;
        results_file_add(&file, ENCODING_BINARY, MESSAGE_FRAME, 3 * MIB, &pixels);
        assert_int_equal(tail_of(file.data, file.size).torn_bytes, 0);
        buffer_free(&pixels);
        buffer_free(&file);
    }
}

static void a_long_record_is_found_from_its_far_end(UNUSED_STATE)
{
    struct buffer file = results_file_run(ENCODING_BINARY, 2);
    size_t start = file.size;
    results_file_add(&file, ENCODING_BINARY, MESSAGE_FRAME, WIRE_MAX_RECORD_BYTES, NULL);
    assert_int_equal(tail_of(file.data, file.size - 1).torn_bytes, file.size - 1 - start);
    buffer_free(&file);

    file = results_file_run(ENCODING_JSON, 2);
    start = file.size;
    buffer_printf(&file, "{\"type\":\"frame\",\"run\":1,%*s", (int)(3 * MIB), "");
    assert_int_equal(tail_of(file.data, file.size).torn_bytes, file.size - start);
    buffer_free(&file);
}

static void what_others_wrote_is_never_torn(UNUSED_STATE)
{
    static const char *const files[] = {"{", "s", "1,2,3,,,4\n5,6,7,,,8",
                                        "{\"type\":\"frame\",\"run\":1,\"a\":2}\n{\"type\":\"fr",
                                        "seq,time_us,mono_us,gap_count,gap_cause\r\n1,2,3,,"};
    static const char *const notes[] = {
        "the lens was changed", "5 more runs", "{\"type\":\"note\"", "count:\n5", "list:\n{",
        "ROIC is next"};
    for (size_t i = 0; i < COUNT_OF(files); i++)
        assert_int_equal(tail_of(files[i], strlen(files[i])).torn_bytes, 0);
    for (enum encoding encoding = 0; encoding <= ENCODING_CSV; encoding++) {
        for (size_t i = 0; i < COUNT_OF(notes); i++) {
            struct buffer file = results_file_run(encoding, 2);
            buffer_printf(&file, "%s", notes[i]);
            assert_int_equal(tail_of(file.data, file.size).torn_bytes, 0);
            buffer_free(&file);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_record_that_is_cut_anywhere_is_found_after_any_encoding),
        cmocka_unit_test(a_run_behind_a_torn_record_is_kept),
        cmocka_unit_test(pixels_that_spell_torn_records_are_kept),
        cmocka_unit_test(a_long_record_is_found_from_its_far_end),
        cmocka_unit_test(what_others_wrote_is_never_torn),
    };
    return cmocka_run_group_tests_name("tail", tests, NULL, NULL);
}
