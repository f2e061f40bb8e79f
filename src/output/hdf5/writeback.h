/* Sends what a growing file has in the page cache to the disk, and frees those pages. Left alone,
 * the kernel starts late and fills the memory, and then stalls the writer. This has a thread of its
 * own, so the cache still takes a burst that the disk cannot.
 *
 * Threads: the writer's. It never blocks. */
#pragma once

#include <limits.h>

#include "base/async_worker.h"

/* Its owner opens and closes `worker`. The rest starts as zeros. */
struct writeback {
    struct async_worker worker;
    char path[2 * PATH_MAX];
    uint64_t start, end; /* The bytes of the latest job. */
};

/* The file has grown to this size. */
void writeback_follow(struct writeback *writeback, const char *path, uint64_t bytes);
