/* How much memory this process may take. The machine bounds it, and so may a container or a
 * service's MemoryMax through a control group, and `ulimit -v`. */
#pragma once

#include <stddef.h>

struct memory_bound {
    size_t bytes;
    const char *holder; /* Such as "this machine". */
};

/* The tightest bound on all of it, and that on what is not yet taken. */
struct memory_room {
    struct memory_bound total, free;
};

/* `root` stands before /proc and /sys, and is "" outside tests. What cannot be read is no bound. */
struct memory_room memory_room_find(const char *root);
