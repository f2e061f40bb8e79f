/* Finds reads of pinned memory by the threads named capture and process. On a TX2 that memory is
 * uncached, and reading a frame from it takes milliseconds.
 *
 * checks.mk has the linker send the program's copies here, and in the TSan build all its loads. */
#pragma once

#include <cstddef>

namespace cudasim
{

/* One thread at a time. */
void watch_pinned(const void *start, size_t bytes);
void unwatch_pinned(const void *start);

/* Prints their count, unless it is 0. */
void report_pinned_reads();

} // namespace cudasim
