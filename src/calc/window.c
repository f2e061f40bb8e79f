/* The values are cut into blocks of half the window. A window is then the end of one block, all of
 * the next, and the start of the block that is being filled. The summary of that start grows with
 * each value. The summaries of a block's ends are made while the block after it is being filled,
 * one for each value, which is just in time. */
#include "calc/window.h"

#include <math.h>
#include <stdlib.h>

#include "base/memory.h"

/* Of a run of values. `spread` is the sum of their squared distances from their mean. */
struct summary {
    double sum, spread;
};

struct window {
    size_t references;
    uint32_t length, block_length, filled;
    double previous;
    struct summary start, whole;
    /* An entry starts as one value, and becomes the summary from there to the end of its block.
     * The values of the newest block replace the summaries of the oldest as those go out of use. */
    struct summary *outer, *middle;
    struct summary entries[];
};

struct window *window_create(uint32_t length, struct error *err)
{
    size_t half = length / 2;
    struct window *window =
        memory_new(1, sizeof *window + 2 * half * sizeof(struct summary), "a moving window", err);
    if (!window)
        return NULL;
    const struct summary null = {NAN, NAN};
    *window = (struct window){1,
                              length,
                              (uint32_t)half,
                              .previous = NAN,
                              .whole = null,
                              .outer = window->entries,
                              .middle = window->entries + half};
    for (size_t i = 0; i < 2 * half; i++)
        window->entries[i] = null;
    return window;
}

struct window *window_hold(struct window *window)
{
    window->references++;
    return window;
}

void window_release(struct window *window)
{
    if (window && --window->references == 0)
        free(window);
}

/* Chan, Golub and LeVeque's formula, which does not cancel digits as a sum of squares does. */
static inline struct summary join(struct summary a, double a_count, struct summary b,
                                  double b_count, bool needs_spread)
{
    if (!needs_spread)
        return (struct summary){a.sum + b.sum};
    double apart = a.sum * b_count - b.sum * a_count;
    return (struct summary){a.sum + b.sum,
                            a.spread + b.spread +
                                apart * apart / (a_count * b_count * (a_count + b_count))};
}

static inline struct summary push(struct window *window, double value, bool needs_spread)
{
    struct summary own = {value, value * 0};
    uint32_t half = window->block_length, place = window->filled++;
    if (half == 0)
        return own;
    window->start = place == 0 ? own : join(window->start, place, own, 1, needs_spread);
    if (place > 0) {
        struct summary *entry = &window->middle[half - 1 - place];
        *entry = join(entry[0], 1, entry[1], place, needs_spread);
    }

    uint32_t recent = half + window->filled, rest = window->length - recent;
    struct summary all = join(window->whole, half, window->start, window->filled, needs_spread);
    if (rest > 0)
        all = join(window->outer[half - rest], rest, all, recent, needs_spread);
    window->outer[place] = own;

    if (window->filled == half) {
        struct summary *newest = window->outer;
        window->outer = window->middle;
        window->middle = newest;
        window->whole = window->start;
        window->filled = 0;
    }
    return all;
}

void windows_prefetch(struct window *const *windows, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        __builtin_prefetch(&windows[i]->length);
        __builtin_prefetch(&windows[i]->middle);
    }
    for (size_t i = 0; i < count; i++) {
        const struct window *window = windows[i];
        uint32_t half = window->block_length, place = window->filled;
        if (half == 0)
            continue;
        __builtin_prefetch(window->outer + place);
        __builtin_prefetch(window->outer + place + 1);
        __builtin_prefetch(window->middle + half - place - 1);
        __builtin_prefetch(window->middle + half - place);
    }
}

double window_previous(struct window *window, double value)
{
    double previous = window->previous;
    window->previous = value;
    return previous;
}

double window_mean(struct window *window, double value)
{
    return push(window, value, false).sum / window->length;
}

double window_std(struct window *window, double value)
{
    return sqrt(fabs(push(window, value, true).spread) / window->length);
}
