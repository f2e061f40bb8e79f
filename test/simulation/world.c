#include "test/simulation/world.h"

#include <errno.h>
#include <math.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "base/random.h"

#define START_NS (1000 * NS_PER_S)
#define UNIX_OFFSET_NS (1700000000 * NS_PER_S)
#define LOOK_NS 300
#define TURN_NS (2 * NS_PER_US)
#define LONGEST_PREEMPTION_NS (100 * NS_PER_US)
#define LONGEST_HICCUP_NS (200 * NS_PER_MS)

enum { MOST_THREADS = 32, MOST_FDS = 2, STACK_BYTES = 512 * 1024, MOST_TURNS = 3000000 };

struct actor {
    bool is_used, is_over;
    pthread_t id;
    sem_t turn;
    void *(*run)(void *);
    void *argument;
    /* What it waits for. */
    struct pollfd fds[MOST_FDS];
    size_t fd_count;
    int64_t deadline_ns, held_since_ns;
    const struct actor *awaited;
};

static struct {
    uint64_t random, digest, turns;
    int64_t now_ns, held_up_ns, timer_ns;
    struct world_manner manner;
    uint32_t branches_left;
    struct actor actors[MOST_THREADS], *running;
} world;

void world_begin(uint64_t seed)
{
    world.random = seed * 0x2545f4914f6cdd1d;
    world.now_ns = START_NS;
    world.timer_ns = NO_DEADLINE;
    world.running = &world.actors[0];
    world.running->is_used = true;
    sem_init(&world.running->turn, 0, 0);
}

void world_set_manner(struct world_manner manner)
{
    world.manner = manner;
    world.branches_left = manner.branches_per_turn;
}

void world_fail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fprintf(stderr, "FAILED after %.6f s: ", (double)(world.now_ns - START_NS) / NS_PER_S);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    abort();
}

uint32_t random_up_to(uint32_t most)
{
    return random_below(&world.random, most + 1);
}

bool one_in(uint32_t count)
{
    return count > 0 && random_below(&world.random, count) == 0;
}

int64_t random_ns(int64_t most_ns)
{
    return (int64_t)((double)most_ns / pow(10, random_up_to(3000) / 1000.0));
}

/* Those that can go on now. Otherwise `next_ns` says when one can. */
static size_t find_ready(struct actor **ready, int64_t *next_ns)
{
    struct pollfd fds[MOST_THREADS * MOST_FDS], *fd = fds;
    for (const struct actor *actor = world.actors; actor < world.actors + MOST_THREADS; actor++)
        fd = mempcpy(fd, actor->fds, actor->fd_count * sizeof *fd);
    poll(fds, (nfds_t)(fd - fds), 0);

    size_t count = 0;
    fd = fds;
    for (struct actor *actor = world.actors; actor < world.actors + MOST_THREADS; actor++) {
        if (!actor->is_used || actor->is_over)
            continue;
        bool is_ready =
            actor->deadline_ns <= world.now_ns || (actor->awaited && actor->awaited->is_over);
        for (size_t i = 0; i < actor->fd_count; i++, fd++)
            is_ready = (actor->fds[i].revents = fd->revents) != 0 || is_ready;
        if (is_ready)
            ready[count++] = actor;
        *next_ns = MIN(*next_ns, actor->deadline_ns);
    }
    return count;
}

static void await_turn(struct actor *self)
{
    while (sem_wait(&self->turn) != 0)
        continue;
}

static void pass_turn(void)
{
    struct actor *self = world.running, *ready[MOST_THREADS];
    int saved_errno = errno;
    size_t count;
    world.now_ns += TURN_NS;
    for (int64_t next_ns = NO_DEADLINE; (count = find_ready(ready, &next_ns)) == 0;) {
        if (next_ns == NO_DEADLINE)
            world_fail("every thread waits for ever");
        world.now_ns = next_ns;
    }
    if (++world.turns == MOST_TURNS)
        world_fail("a thread spins");

    struct actor *next = world.running = ready[random_up_to((uint32_t)count - 1)];
    world.digest = world.digest * 31 + (uint64_t)(next - world.actors) + (uint64_t)world.now_ns;
    bool is_over = self->is_over;
    if (next != self) {
        sem_post(&next->turn);
        if (!is_over)
            await_turn(self);
    }
    errno = saved_errno;
}

int world_wait(struct pollfd *fds, size_t count, int64_t deadline_ns)
{
    struct actor *self = world.running;
    CHECK(count <= MOST_FDS);
    for (self->fd_count = 0; self->fd_count < count; self->fd_count++)
        self->fds[self->fd_count] = fds[self->fd_count];
    self->deadline_ns = deadline_ns;
    pass_turn();
    self->fd_count = 0;

    int ready = 0;
    for (size_t i = 0; i < count; i++)
        ready += (fds[i].revents = self->fds[i].revents) != 0;
    return ready;
}

void world_sleep(int64_t duration_ns)
{
    world_wait(NULL, 0, world.now_ns + duration_ns);
}

void world_hold_up(int64_t duration_ns)
{
    struct actor *self = world.running;
    self->held_since_ns = world.now_ns;
    world_sleep(duration_ns);
    world.held_up_ns += world.now_ns - self->held_since_ns;
    self->held_since_ns = 0;
}

int64_t world_held_up_ns(void)
{
    int64_t total_ns = world.held_up_ns;
    for (const struct actor *actor = world.actors; actor < world.actors + MOST_THREADS; actor++)
        total_ns += actor->held_since_ns ? world.now_ns - actor->held_since_ns : 0;
    return total_ns;
}

void world_signal(int number)
{
    struct sigaction action;
    sigaction(number, NULL, &action);
    if (action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN)
        action.sa_handler(number);
}

size_t world_thread_count(void)
{
    size_t count = 0;
    for (size_t i = 0; i < MOST_THREADS; i++)
        count += world.actors[i].is_used;
    return count;
}

uint64_t world_digest(void)
{
    return world.digest;
}

static void *enter(void *argument)
{
    struct actor *self = argument;
    await_turn(self);
    self->run(self->argument);
    self->is_over = true;
    pass_turn();
    return NULL;
}

/* What follows stands in for the system. Those without `__wrap_` are for libevent too. */
/* NOLINTBEGIN(*-reserved-identifier,cert-dcl*,readability-inconsistent-*): others' names. */

typeof(pthread_create) __real_pthread_create, __wrap_pthread_create;
typeof(pthread_join) __real_pthread_join, __wrap_pthread_join;
typeof(pthread_mutex_lock) __wrap_pthread_mutex_lock;
typeof(ppoll) __wrap_ppoll;
typeof(getrandom) __wrap_getrandom;
void __sanitizer_cov_trace_pc(void);

void __sanitizer_cov_trace_pc(void)
{
    if (world.branches_left == 0 || --world.branches_left > 0)
        return;
    world.branches_left = 1 + random_up_to(2 * world.manner.branches_per_turn);
    world_hold_up(one_in(world.manner.turns_per_hiccup) ? random_ns(LONGEST_HICCUP_NS)
                                                        : random_ns(LONGEST_PREEMPTION_NS));
}

/* On stacks of our own, since the C library keeps memory with those that it makes. */
int __wrap_pthread_create(pthread_t *id, const pthread_attr_t *unused, void *(*run)(void *),
                          void *argument)
{
    static _Alignas(4096) char stacks[MOST_THREADS][STACK_BYTES];
    (void)unused;
    size_t index = 0;
    while (world.actors[index].is_used)
        CHECK(++index < MOST_THREADS);
    struct actor *actor = &world.actors[index];
    *actor = (struct actor){.is_used = true, .run = run, .argument = argument};
    sem_init(&actor->turn, 0, 0);

    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, stacks[index], STACK_BYTES);
    CHECK(__real_pthread_create(&actor->id, &attributes, enter, actor) == 0);
    pthread_attr_destroy(&attributes);
    *id = actor->id;
    return 0;
}

int __wrap_pthread_join(pthread_t id, void **result)
{
    struct actor *self = world.running, *actor = world.actors + 1;
    while (!actor->is_used || !pthread_equal(actor->id, id))
        CHECK(++actor < world.actors + MOST_THREADS);
    self->awaited = actor;
    world_wait(NULL, 0, NO_DEADLINE);
    self->awaited = NULL;
    actor->is_used = false;
    return __real_pthread_join(id, result);
}

/* Its holder can run only while this thread waits. */
int __wrap_pthread_mutex_lock(pthread_mutex_t *mutex)
{
    for (int64_t pause_ns = TURN_NS; pthread_mutex_trylock(mutex) != 0;
         pause_ns = MIN(2 * pause_ns, NS_PER_MS))
        world_sleep(pause_ns);
    return 0;
}

static int64_t ns_of(struct timespec time)
{
    return time.tv_sec * NS_PER_S + time.tv_nsec;
}

int __wrap_ppoll(struct pollfd *fds, nfds_t count, const struct timespec *left,
                 const sigset_t *mask)
{
    (void)mask;
    return world_wait(fds, count, left ? world.now_ns + ns_of(*left) : NO_DEADLINE);
}

ssize_t __wrap_getrandom(void *bytes, size_t count, unsigned flags)
{
    (void)flags;
    for (size_t i = 0; i < count; i++)
        ((uint8_t *)bytes)[i] = (uint8_t)random_up_to(UINT8_MAX);
    return (ssize_t)count;
}

int clock_gettime(clockid_t id, struct timespec *time)
{
    int64_t now_ns = (world.now_ns += LOOK_NS) + (id == CLOCK_REALTIME ? UNIX_OFFSET_NS : 0);
    *time = (struct timespec){now_ns / NS_PER_S, now_ns % NS_PER_S};
    return 0;
}

/* libevent sets this before each wait, in place of a time-out. */
int timerfd_settime(int fd, int flags, const struct itimerspec *wanted, struct itimerspec *old)
{
    (void)fd;
    (void)flags;
    (void)old;
    int64_t left_ns = ns_of(wanted->it_value);
    world.timer_ns = left_ns > 0 ? world.now_ns + left_ns : NO_DEADLINE;
    return 0;
}

int epoll_pwait(int fd, struct epoll_event *events, int most, int timeout_ms, const sigset_t *mask)
{
    (void)mask;
    world_wait(&(struct pollfd){fd, POLLIN}, 1,
               timeout_ms < 0 ? world.timer_ns : world.now_ns + timeout_ms * NS_PER_MS);
    return (int)syscall(SYS_epoll_pwait, fd, events, most, 0, NULL, 0);
}

/* NOLINTEND(*-reserved-identifier,cert-dcl*,readability-inconsistent-*) */
