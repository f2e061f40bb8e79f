#include "daemon/loop_lock.h"

#include <errno.h>
#include <pthread.h>
#include <sys/epoll.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static bool is_asleep;
static _Thread_local bool is_the_loop;

static void set_asleep(bool value)
{
    pthread_mutex_lock(&mutex);
    is_asleep = value;
    pthread_mutex_unlock(&mutex);
}

/* libevent 2.1 has no hook around its wait, so this takes the place of the C library's function. If
 * libevent waits in another way, the lock is never free, and the loop does all the work itself. */
/* NOLINTNEXTLINE(readability-inconsistent-*): the C library's names are reserved. */
int epoll_wait(int fd, struct epoll_event *events, int most, int timeout_ms)
{
    if (!is_the_loop)
        return epoll_pwait(fd, events, most, timeout_ms, NULL);
    set_asleep(true);
    int count = epoll_pwait(fd, events, most, timeout_ms, NULL), failure = errno;
    set_asleep(false);
    errno = failure;
    return count;
}

int loop_lock_dispatch(struct event_base *base)
{
    is_the_loop = true;
    int result = event_base_dispatch(base);
    is_the_loop = false;
    return result;
}

bool loop_lock_try(void)
{
    if (pthread_mutex_trylock(&mutex) != 0)
        return false;
    if (is_asleep)
        return true;
    loop_lock_release();
    return false;
}

void loop_lock_release(void)
{
    pthread_mutex_unlock(&mutex);
}
