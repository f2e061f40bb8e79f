/* One Python process that runs worker.py: its start, its messages, its output and its end.
 *
 * It leads a process group, which the kernel kills when the daemon ends in any way.
 *
 * Threads: one at a time. Every call may block. */
#pragma once

#include <jansson.h>
#include <sys/types.h>

#include "base/buffer.h"
#include "base/wake.h"
#include "plugin/plugin.h"

enum { CHILD_SHARED_FDS = 3, CHILD_REMEMBERED_FAULTS = 16 };

/* Fill the first two members, with zeros after them. It can be started again once it has ended. */
struct child {
    const struct plugin *plugin;
    const struct wake *interrupt; /* Ends a wait in child_poll. */

    pid_t pid;                     /* 0 while there is none. */
    int control, output, lifeline; /* -1 once closed. */
    struct buffer inbox;           /* From `control`, and not yet taken. */
    struct buffer stack;           /* What Python wrote there as it died. */
    struct buffer line;            /* From `output`, and not yet logged. */

    int64_t quota_ends_ns;
    uint32_t quota; /* The lines of output that may be logged until then. */
    bool was_silenced;
    uint64_t faults[CHILD_REMEMBERED_FAULTS]; /* Hashes of those that are logged. */
    size_t fault_count;
};

/* `shared` are the shared memory, the pipe of calls and the pipe of answers. */
MUST_USE bool child_start(struct child *child, const int shared[CHILD_SHARED_FDS],
                          struct error *err);

/* Sends what it can of the bytes, and logs what the child prints. Returns at the deadline, on an
 * interrupt, or when something has happened, with the number of bytes sent. */
size_t child_poll(struct child *child, const char *bytes, size_t count, int64_t deadline_ns);

/* The next message, for json_decref, or NULL. A traceback in it is logged if it is a new one. */
MUST_USE json_t *child_take_message(struct child *child);

/* If so, `err` says how. */
MUST_USE bool child_has_ended(struct child *child, struct error *err);

size_t child_resident_bytes(const struct child *child);

/* Ends the whole group, after a moment for the child to end by itself. The first closes its socket
 * for that. The second has it write its stack, which is logged once for each `cause`. Both accept a
 * child that is not running. */
void child_stop(struct child *child);
void child_kill(struct child *child, const char *cause);
