#include "config/words.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "base/buffer.h"

enum { LONGEST_WORD = 40 };

struct slice slice_of(const char *text)
{
    return (struct slice){text, strlen(text)};
}

struct slice slice_trim(struct slice slice)
{
    while (slice.length > 0 && isspace((unsigned char)slice.start[0])) {
        slice.start++;
        slice.length--;
    }
    while (slice.length > 0 && isspace((unsigned char)slice.start[slice.length - 1]))
        slice.length--;
    return slice;
}

static bool slices_match(struct slice a, struct slice b)
{
    return a.length == b.length && strncasecmp(a.start, b.start, a.length) == 0;
}

bool slice_is(struct slice slice, const char *word)
{
    return slices_match(slice, slice_of(word));
}

struct slice list_next(const char **cursor)
{
    static const char separators[] = ", \t";
    const char *start = *cursor + strspn(*cursor, separators);
    size_t length = strcspn(start, separators);
    *cursor = start + length;
    return (struct slice){start, length};
}

bool words_contain(const char *list, struct slice word)
{
    for (struct slice item; list && (item = list_next(&list)).length > 0;) {
        if (slices_match(item, word))
            return true;
    }
    return false;
}

static const char *word_at(const struct config_words *words, size_t index)
{
    return words->list ? words->list[index] : words->at(index);
}

/* The number of letters to insert, delete or replace. Both are at most LONGEST_WORD long. */
static size_t edit_distance(struct slice a, struct slice b)
{
    size_t row[LONGEST_WORD + 1] = {0};
    for (size_t j = 0; j <= b.length; j++)
        row[j] = j;
    for (size_t i = 1; i <= a.length; i++) {
        size_t diagonal = row[0];
        row[0] = i;
        for (size_t j = 1; j <= b.length; j++) {
            bool differ =
                tolower((unsigned char)a.start[i - 1]) != tolower((unsigned char)b.start[j - 1]);
            size_t best = MIN(MIN(row[j], row[j - 1]) + 1, diagonal + differ);
            diagonal = row[j];
            row[j] = best;
        }
    }
    return row[b.length];
}

static const char *closest_word(const struct config_words *words, struct slice word)
{
    const char *closest = NULL;
    size_t shortest = MIN(word.length / 2, 2) + 1;
    for (size_t i = 0; word.length <= LONGEST_WORD && word_at(words, i); i++) {
        struct slice candidate = slice_of(word_at(words, i));
        size_t distance = edit_distance(word, candidate);
        /* A name without its unit, such as batch_wait. */
        if (word.length >= 4 && strncasecmp(word.start, candidate.start, word.length) == 0)
            distance = MIN(distance, 2);
        if (distance < shortest) {
            shortest = distance;
            closest = candidate.start;
        }
    }
    return closest;
}

bool words_choose(const struct config_words *words, struct slice word, const char *noun,
                  uint32_t *index, struct error *err)
{
    for (*index = 0; word_at(words, *index); ++*index) {
        if (slice_is(word, word_at(words, *index)))
            return true;
    }

    struct buffer allowed = {0};
    for (size_t i = 0; word_at(words, i); i++)
        buffer_printf(&allowed, "%s%s", i > 0 ? ", " : "", word_at(words, i));

    const char *closest = closest_word(words, word);
    if (closest)
        error_set_config(err, "unknown %s '%.*s'; did you mean '%s'? Allowed: %s", noun,
                         SHOW_SLICE(word), closest, buffer_text(&allowed));
    else
        error_set_config(err, "unknown %s '%.*s'. Allowed: %s", noun, SHOW_SLICE(word),
                         buffer_text(&allowed));
    buffer_free(&allowed);
    return false;
}
