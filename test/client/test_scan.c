#include <stdio.h>
#include <string.h>

#include "base/random.h"
#include "client/lib/scan.h"
#include "test/unit/unit.h"

static struct scan scan_of(const char *text)
{
    return scan_start(text, strlen(text));
}

/* In memory of just that size, so that the sanitizer sees a read past the end. */
static bool is_valid(const char *text, size_t size)
{
    char *copy = malloc(MAX(size, 1));
    REQUIRE(copy);
    bool result = scan_is_valid(scan_start(memcpy(copy, text, size), size));
    free(copy);
    return result;
}

static void only_whole_json_is_valid(UNUSED_STATE)
{
    static const char whole[] =
        "{ \"a\\u00e9\\ud83d\\ude00\\n\" : [ -0.5e+3, true, false, null, {}, [], \"\" ], \"b\":10}";
    assert_true(is_valid(whole, strlen(whole)));
    for (size_t size = 0; size < strlen(whole); size++)
        assert_false(is_valid(whole, size));

    static const char *const broken[] = {
        "[1,]", "[,1]",     "[1 2]", "{\"a\"}", "{\"a\":1,}", "{a:1}",    "[01]",
        "[1.]", "[.5]",     "[1e]",  "[-]",     "[NaN]",      "[nul]",    "{}{}",
        "[}",   "[\"\t\"]", "[[]1]", "[+1]",    "[\"\\x\"]",  "[\x1b 1]", "[\"\\u12g4\"]"};
    for (size_t i = 0; i < COUNT_OF(broken); i++)
        assert_false(is_valid(broken[i], strlen(broken[i])));
    assert_false(is_valid("{}\0", 3));
}

static void deep_nesting_is_refused_without_using_the_stack_up(UNUSED_STATE)
{
    static char text[2 * MIB];
    memset(text, '[', MIB);
    memset(text + MIB, ']', MIB);
    assert_false(is_valid(text, sizeof text));
    assert_true(is_valid(text + MIB - 32, 64));
}

static void a_real_is_what_strtod_gives(UNUSED_STATE)
{
    uint64_t seed = 1;
    for (int i = 0; i < 50000; i++) {
        char text[64];
        double value =
            (double)(int64_t)random_next(&seed) / (double)(UINT64_C(1) << random_below(&seed, 64));
        snprintf(text, sizeof text, i % 4 ? "%.*f" : "%.*e", (int)random_below(&seed, 18), value);
        struct scan scan = scan_of(text);
        assert_true(scan_real(&scan, &value) && value == strtod(text, NULL));
    }
}

static void an_integer_is_exact_or_refused(UNUSED_STATE)
{
    struct scan json = scan_of("{\"most\":9223372036854775807,\"more\":9223372036854775808,"
                               "\"wraps\":18446744073709551617,\"real\":1.0,\"in\":{\"side\":-7}}");
    int64_t value;
    assert_true(scan_integer_at(json, "most", 0, INT64_MAX, &value) && value == INT64_MAX);
    assert_true(scan_integer_at(json, "in.side", -7, 0, &value) && value == -7);
    assert_false(scan_integer_at(json, "in.side", -6, 0, &value));
    static const char *const refused[] = {"more", "wraps", "real",  "in",
                                          "side", "mos",   "most.", ""};
    for (size_t i = 0; i < COUNT_OF(refused); i++)
        assert_false(scan_integer_at(json, refused[i], INT64_MIN, INT64_MAX, &value));
}

static void a_string_is_decoded_whole_or_not_at_all(UNUSED_STATE)
{
    struct scan json = scan_of("{\"a\":\"\\u00f6\\/\\ud83d\\ude00\\ud83d.\",\"b\":\"x\\u0000y\"}");
    static const char expected[] = "\xc3\xb6/\xf0\x9f\x98\x80\xef\xbf\xbd.";
    char text[sizeof expected];
    assert_true(scan_string_at(json, "a", text, sizeof text));
    assert_string_equal(text, expected);
    assert_false(scan_string_at(json, "a", text, sizeof text - 1) || text[0]);
    assert_false(scan_string_at(json, "b", text, sizeof text) || text[0]);
}

static void base64_stops_at_the_end_of_its_room(UNUSED_STATE)
{
    uint8_t bytes[4] = {0};
    struct scan scan = scan_of("\"+\\/8BAgM=\"");
    assert_true(scan_base64(&scan, bytes, 3));
    assert_memory_equal(bytes, "\xfb\xff\x01", 4);
    scan = scan_of("\"AB*D\"");
    assert_false(scan_base64(&scan, bytes, sizeof bytes));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_whole_json_is_valid),
        cmocka_unit_test(deep_nesting_is_refused_without_using_the_stack_up),
        cmocka_unit_test(a_real_is_what_strtod_gives),
        cmocka_unit_test(an_integer_is_exact_or_refused),
        cmocka_unit_test(a_string_is_decoded_whole_or_not_at_all),
        cmocka_unit_test(base64_stops_at_the_end_of_its_room),
    };
    return cmocka_run_group_tests_name("scan", tests, NULL, NULL);
}
