/* Where the bytes come from: a TCP connection that is made again whenever it is lost, a UDP socket
 * or a file. Once it is open, only link_wait blocks. */
#pragma once

#include "base/wake.h"
#include "client/lib/lookup.h"

enum link_state { LINK_RESTING, LINK_LOOKING_UP, LINK_CONNECTING, LINK_OPEN, LINK_CLOSED };

enum link_outcome {
    LINK_IDLE, /* Nothing can be done until `poll_fd` is readable. */
    LINK_DATA,
    LINK_LOST, /* The error says why. TCP rests and then tries again, and a file is closed. */
    LINK_ENDED,
};

struct link {
    struct address address;
    enum link_state state;

    int poll_fd; /* Watches the three that follow. */
    int fd;      /* The socket, the file or the look-up; or -1. */
    int timer_fd;
    struct wake ready;
    bool is_ready;
    bool is_watched; /* `fd` is. A regular file cannot be, and is always ready. */

    struct endpoints endpoints;
    size_t tried_count;
    int64_t due_ns; /* When the rest or the patience with a connection ends. */
    int64_t rest_ns;
};

/* Close it whatever the result. */
MUST_USE bool link_open(struct link *link, const char *address, struct error *err);
void link_close(struct link *link);

/* Or anything else that never keeps its reader waiting. */
bool link_is_regular_file(const struct link *link);

/* `size` is the room on the way in, and what was read on the way out. */
enum link_outcome link_read(struct link *link, char *bytes, size_t *size, struct error *err);

/* A daemon has answered, so the next rest is the shortest again. */
void link_confirm(struct link *link);

/* Keeps `poll_fd` readable for work that the caller has left, or no longer. */
void link_set_ready(struct link *link, bool is_ready);

/* Until `poll_fd` is readable. False if the deadline or a signal comes first. */
bool link_wait(const struct link *link, int64_t deadline_ns);
