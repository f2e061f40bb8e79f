/* The last n values of an expression, for previous, moving_mean and moving_std.
 *
 * Every frame costs the same, whatever n is. Nothing is ever subtracted from a running sum, so no
 * rounding error outlives the values that caused it.
 *
 * Threads:   one at a time creates, holds and releases. The other calls are real-time, and belong
 *            to the process thread.
 * Ownership: reference-counted, so that a reload can keep it. */
#pragma once

#include "base/error.h"

struct window;

/* It starts full of nulls. */
MUST_USE struct window *window_create(uint32_t length, struct error *err);
struct window *window_hold(struct window *window);
void window_release(struct window *window); /* Accepts NULL. */

/* Starts to load what their next values will read, so that the cache misses overlap. */
void windows_prefetch(struct window *const *windows, size_t count);

/* Each adds a value, and a window takes only one of them. The last two give NaN while the window
 * holds one. */
double window_previous(struct window *window, double value);
double window_mean(struct window *window, double value);
double window_std(struct window *window, double value);
