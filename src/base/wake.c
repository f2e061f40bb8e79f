#include "base/wake.h"

#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"

bool wake_open(struct wake *wake, struct error *err)
{
    wake->fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    wake->is_open = wake->fd >= 0;
    return wake->is_open || error_set_errno(err, errno, "cannot create an eventfd");
}

void wake_close(struct wake *wake)
{
    if (wake->is_open)
        close(wake->fd);
    wake->is_open = false;
}

void wake_signal(const struct wake *wake)
{
    /* Fails only when the counter is full, and then the waiter is awake already. */
    eventfd_write(wake->fd, 1);
}

void wake_clear(const struct wake *wake)
{
    eventfd_t signals;
    eventfd_read(wake->fd, &signals);
}

bool wake_wait(const struct wake *wake, int other_fd, int64_t deadline_ns)
{
    struct pollfd watched[] = {{.fd = wake->fd, .events = POLLIN},
                               {.fd = other_fd, .events = POLLIN}};
    int64_t left_ns = wake->spins ? 0 : deadline_ns - clock_now_ns();
    left_ns = MAX(left_ns, 0);
    struct timespec left = {.tv_sec = left_ns / NS_PER_S, .tv_nsec = left_ns % NS_PER_S};
    bool is_endless = deadline_ns == NO_DEADLINE && !wake->spins;

    while (ppoll(watched, COUNT_OF(watched), is_endless ? NULL : &left, NULL) <= 0) {
        if (!wake->spins || clock_now_ns() >= deadline_ns)
            return false;
        sched_yield(); /* Or a real-time thread would starve its equals on this core. */
    }
    if (watched[0].revents)
        wake_clear(wake);
    return watched[1].revents != 0;
}
