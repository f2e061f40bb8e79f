/* Allocation that explains its failure. `what` completes "cannot allocate N bytes for ...". */
#pragma once

#include <stddef.h>

#include "base/error.h"

/* Refuses more than this process can have. Linux might grant it, and kill the process later. */
MUST_USE bool memory_check(size_t bytes, const char *what, struct error *err);

/* Zeroed memory for free(). */
MUST_USE void *memory_new(size_t count, size_t size, const char *what, struct error *err);

/* Returns `items`, moved if need be to hold `needed` of them. On NULL, `items` is still valid. */
MUST_USE void *memory_grow(void *items, size_t *capacity, size_t needed, size_t size,
                           const char *what, struct error *err);

/* Zeroed, page-aligned and already resident, so that real-time threads take no page fault. */
MUST_USE void *memory_map(size_t bytes, const char *what, struct error *err);
/* Only addresses. Each page becomes resident, as zeros, when it is first used. */
MUST_USE void *memory_map_lazily(size_t bytes, const char *what, struct error *err);
void memory_unmap(void *memory, size_t bytes); /* Accepts NULL. */

/* Addresses to map `bytes` over with MAP_FIXED, and after them a readable guard page, so that a
 * vector load may run past the end. NULL with errno set. */
MUST_USE uint8_t *memory_reserve_guarded(size_t bytes);

/* Unmaps all of that but the first `gone_bytes`, which are no longer mapped. */
void memory_unmap_guarded(uint8_t *reserved, size_t bytes, size_t gone_bytes);

struct memory_bound {
    size_t bytes;
    const char *holder; /* Such as "this machine". */
};

/* How much memory this process may use in all, and how much of that is still free. The limit is
 * the lowest of the machine's, a control group's (a container, or MemoryMax) and `ulimit -v`. */
struct memory_room {
    struct memory_bound total, free;
};

/* `root` is a prefix for /proc and /sys, and "" outside tests. An unreadable limit is ignored. */
struct memory_room memory_room_find(const char *root);
