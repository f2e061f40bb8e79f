#include "test/unit/unit.h"

#include <string.h>

#include "base/random.h"
#include "config/words.h"

enum { LONGEST = 120 };

static bool is_suggested(const char *word, const char *candidate)
{
    struct config_words words = {.list = (const char *const[]){candidate, NULL}};
    struct error err;
    uint32_t index;
    REQUIRE(!words_choose(&words, slice_of(word), "key", &index, &err));
    return strstr(err.text, "did you mean") != NULL;
}

/* The textbook table. */
static size_t levenshtein(const char *a, const char *b)
{
    static size_t table[LONGEST + 1][LONGEST + 1];
    size_t rows = strlen(a), columns = strlen(b);
    for (size_t i = 0; i <= rows; i++) {
        for (size_t j = 0; j <= columns; j++)
            table[i][j] = i == 0 || j == 0 ? i + j
                                           : MIN(MIN(table[i - 1][j], table[i][j - 1]) + 1,
                                                 table[i - 1][j - 1] + (a[i - 1] != b[j - 1]));
    }
    return table[rows][columns];
}

/* Inserts, deletes or replaces one letter. */
static void edit_at_random(char *word, uint64_t *seed)
{
    char *at = word + random_below(seed, (uint32_t)strlen(word));
    uint32_t kind = random_below(seed, 3);
    if (kind == 0)
        memmove(at + 1, at, strlen(at) + 1);
    if (kind == 1)
        memmove(at, at + 1, strlen(at));
    else
        *at = (char)('a' + random_below(seed, 3));
}

static void a_word_within_two_edits_is_suggested_at_any_length(UNUSED_STATE)
{
    uint64_t seed = 1;
    size_t counts[2] = {0};
    for (int round = 0; round < 3000; round++) {
        char candidate[LONGEST + 1] = "", word[LONGEST + 1];
        for (uint32_t i = 0, length = 9 + random_below(&seed, LONGEST - 14); i < length; i++)
            candidate[i] = (char)('a' + random_below(&seed, 3));
        memcpy(word, candidate, sizeof word);
        for (uint32_t edits = 1 + random_below(&seed, 5); edits > 0; edits--)
            edit_at_random(word, &seed);
        if (strncmp(word, candidate, strlen(word)) == 0) /* The same, or its start. */
            continue;

        bool is_close = levenshtein(word, candidate) <= 2;
        assert_int_equal(is_suggested(word, candidate), is_close);
        counts[is_close]++;
    }
    assert_true(counts[false] > 500 && counts[true] > 500);
}

static void the_closest_of_several_is_suggested(UNUSED_STATE)
{
    struct config_words words = {.list = (const char *const[]){"sigma_xy", "sigma_x", NULL}};
    struct error err;
    uint32_t index;
    assert_false(words_choose(&words, slice_of("SIGMAX"), "field", &index, &err));
    assert_non_null(strstr(err.text, "did you mean 'sigma_x'?"));
}

static void a_short_word_is_compared_with_a_long_candidate(UNUSED_STATE)
{
    char candidate[300] = "";
    memset(candidate, 'x', sizeof candidate - 1);
    assert_false(is_suggested("mean", candidate));
    assert_true(is_suggested("xxxx", candidate));
}

/* The whole table for these two would have 10^12 cells. */
static void words_of_a_mebibyte_are_compared(UNUSED_STATE)
{
    static char word[MIB + 1], candidate[MIB + 1];
    memset(word, 'a', MIB);
    memset(candidate, 'a', MIB);
    word[0] = word[MIB - 1] = 'b';
    assert_true(is_suggested(word, candidate));
    word[MIB / 2] = 'b';
    assert_false(is_suggested(word, candidate));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_word_within_two_edits_is_suggested_at_any_length),
        cmocka_unit_test(the_closest_of_several_is_suggested),
        cmocka_unit_test(a_short_word_is_compared_with_a_long_candidate),
        cmocka_unit_test(words_of_a_mebibyte_are_compared),
    };
    return cmocka_run_group_tests_name("words", tests, NULL, NULL);
}
