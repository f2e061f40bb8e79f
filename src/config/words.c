#include "config/words.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "base/buffer.h"

enum { MOST_EDITS = 2 }; /* Between a word and one that is suggested for it. */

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

size_t slice_characters(struct slice slice)
{
    size_t count = 0;
    for (size_t i = 0; i < slice.length; i++)
        count += (slice.start[i] & 0xc0) != 0x80;
    return count;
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

static struct slice without_first(struct slice slice)
{
    return (struct slice){slice.start + 1, slice.length - 1};
}

/* The number of letters to insert, delete or replace, or `limit` if it is at least that. It takes
 * at most 3^limit passes over the shorter word, and no memory. */
/* NOLINTNEXTLINE(misc-no-recursion): the depth is at most `limit`. */
static size_t edit_distance(struct slice a, struct slice b, size_t limit)
{
    while (limit > 0 && a.length > 0 && b.length > 0 &&
           tolower((unsigned char)a.start[0]) == tolower((unsigned char)b.start[0])) {
        a = without_first(a);
        b = without_first(b);
    }
    if (limit == 0 || a.length == 0 || b.length == 0)
        return MIN(a.length + b.length, limit);

    size_t rest = edit_distance(without_first(a), without_first(b), limit - 1);
    rest = edit_distance(without_first(a), b, rest);
    return 1 + edit_distance(a, without_first(b), rest);
}

const char *words_closest(const struct config_words *words, struct slice word)
{
    const char *closest = NULL;
    size_t shortest = MIN(word.length / 2, MOST_EDITS) + 1;
    for (size_t i = 0; word_at(words, i); i++) {
        struct slice candidate = slice_of(word_at(words, i));
        size_t distance = edit_distance(word, candidate, shortest);
        /* A name without its unit, such as batch_wait. */
        if (word.length >= 4 && strncasecmp(word.start, candidate.start, word.length) == 0)
            distance = MIN(distance, MOST_EDITS);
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

    const char *closest = words_closest(words, word);
    if (closest)
        error_set_config(err, "unknown %s '%.*s'; did you mean '%s'? Allowed: %s", noun,
                         SHOW_SLICE(word), closest, buffer_text(&allowed));
    else
        error_set_config(err, "unknown %s '%.*s'. Allowed: %s", noun, SHOW_SLICE(word),
                         buffer_text(&allowed));
    buffer_free(&allowed);
    return false;
}
