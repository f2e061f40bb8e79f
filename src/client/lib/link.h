/* Where the bytes come from: a TCP connection that is made again whenever it is lost, a UDP socket
 * or a file. Once it is open, only link_wait blocks. */
#pragma once

#include "base/wake.h"
#include "client/lib/lookup.h"
#include "client/lib/url.h"

enum link_state { LINK_RETRY_WAIT, LINK_LOOKING_UP, LINK_CONNECTING, LINK_OPEN, LINK_CLOSED };

enum link_outcome {
    LINK_IDLE, /* Nothing can be done until `poll_fd` is readable. */
    LINK_DATA,
    LINK_LOST, /* The error says why. TCP tries again after a delay, and a file is closed. */
    LINK_ENDED,
};

struct link {
    struct url url;
    enum link_state state;

    int poll_fd; /* Watches the three that follow. */
    int fd;      /* The socket, the file or the look-up; or -1. */
    int timer_fd;
    struct wake ready;
    bool is_ready;
    bool is_watched; /* `fd` is in epoll. A regular file is not, and is always ready. */

    struct endpoints endpoints;
    size_t tried_count;
    int64_t due_ns; /* When the retry delay or the connect timeout ends. */
    int64_t retry_delay_ns;
};

/* Close it whatever the result. */
MUST_USE bool link_open(struct link *link, const char *address, struct error *err);
void link_close(struct link *link);

/* Also true for other files whose reads never wait. */
bool link_is_regular_file(const struct link *link);

/* `size` is the room on the way in, and what was read on the way out. */
enum link_outcome link_read(struct link *link, char *bytes, size_t *size, struct error *err);

/* A daemon has answered, so the retry delay goes back to its minimum. */
void link_confirm(struct link *link);

/* Sets or clears the readiness of `poll_fd`, for messages that were read but not yet returned. */
void link_set_ready(struct link *link, bool is_ready);

/* Until `poll_fd` is readable. False if the deadline or a signal comes first. */
bool link_wait(const struct link *link, int64_t deadline_ns);
