#include "base/thread_pool.h"

#include <stdlib.h>

#include "base/memory.h"
#include "base/thread.h"
#include "base/wake.h"

/* A worker spins for about the cost of a sleep and a wake-up. The next job often comes by then. */
#define SPIN_NS (30 * NS_PER_US)

/* The gate's lower bits count the workers inside, and its upper ones the jobs so far. The caller
 * changes the job only while the gate is shut and nobody is inside. */
enum { GATE_INSIDE = 0xffff, GATE_OPEN = 1 << 16, GATE_JOB = 1 << 17 };

struct member {
    struct thread_pool *pool;
    atomic_size_t next; /* Its next index. Members that have finished their own take these too. */
    size_t end;
    atomic_bool is_asleep;
    struct wake wake;
    struct thread thread;
    struct busy_time busy;
    char padding[64]; /* Keeps the members in separate cache lines. */
};

struct thread_pool {
    _Atomic uint64_t gate;
    atomic_bool should_stop;
    thread_pool_task *task;
    void *context;
    uint32_t size;
    struct member members[]; /* The caller first. */
};

/* False if there was nothing left to do. */
static bool work(struct member *self)
{
    struct thread_pool *pool = self->pool;
    size_t following = 0;
    for (size_t i = 0; i < pool->size; i++) {
        struct member *owner = &pool->members[((size_t)(self - pool->members) + i) % pool->size];
        for (size_t index; (index = owner->next++) < owner->end; following = index + 1)
            pool->task(pool->context, index, index > 0 && index == following);
    }
    return following > 0;
}

static void wake_member(struct member *member)
{
    if (atomic_exchange(&member->is_asleep, false))
        wake_signal(&member->wake);
}

/* Returns when the gate may have changed from `gate`. */
static void await_change(struct member *self, uint64_t gate)
{
    const struct thread_pool *pool = self->pool;
    for (int64_t until_ns = clock_now_ns() + SPIN_NS; clock_now_ns() < until_ns;) {
        if (pool->gate != gate)
            return;
    }
    /* Check again after setting the flag: a change before that sends no wake-up. */
    self->is_asleep = true;
    if (pool->gate == gate && !pool->should_stop)
        wake_wait(&self->wake, -1, NO_DEADLINE);
    self->is_asleep = false;
}

static void help(struct member *self)
{
    int64_t start_ns = clock_now_ns();
    if (work(self))
        self->busy = (struct busy_time){self->busy.start_ns ? self->busy.start_ns : start_ns,
                                        clock_now_ns()};
    if ((--self->pool->gate & (GATE_INSIDE | GATE_OPEN)) == 0)
        wake_member(&self->pool->members[0]);
}

static void run_worker(void *argument)
{
    struct member *self = argument;
    struct thread_pool *pool = self->pool;
    for (uint64_t last_job = 0; !pool->should_stop;) {
        uint64_t gate = pool->gate;
        if (!(gate & GATE_OPEN) || gate / GATE_JOB == last_job) {
            await_change(self, gate);
        } else if (atomic_compare_exchange_strong(&pool->gate, &gate, gate + 1)) {
            last_job = gate / GATE_JOB;
            help(self);
        }
    }
}

void thread_pool_run(struct thread_pool *pool, thread_pool_task *task, void *context, size_t count)
{
    size_t thread_count = pool ? MIN(pool->size, count) : 1;
    if (thread_count < 2) {
        for (size_t index = 0; index < count; index++)
            task(context, index, index > 0);
        return;
    }

    pool->task = task;
    pool->context = context;
    for (size_t i = 0; i < pool->size; i++) {
        pool->members[i].next = count * MIN(i, thread_count) / thread_count;
        pool->members[i].end = count * MIN(i + 1, thread_count) / thread_count;
    }
    pool->gate += GATE_JOB + GATE_OPEN;
    for (size_t i = 1; i < thread_count; i++)
        wake_member(&pool->members[i]);

    work(&pool->members[0]);
    pool->gate -= GATE_OPEN;
    for (uint64_t gate = pool->gate; gate & GATE_INSIDE; gate = pool->gate)
        await_change(&pool->members[0], gate);
}

struct busy_time thread_pool_take_busy_time(struct thread_pool *pool, uint32_t worker)
{
    struct busy_time busy = pool->members[worker + 1].busy;
    pool->members[worker + 1].busy = (struct busy_time){0};
    return busy;
}

struct thread_pool *thread_pool_create(uint32_t size, struct error *err)
{
    struct thread_pool *pool =
        memory_new(1, sizeof *pool + size * sizeof pool->members[0], "the workers", err);
    if (!pool)
        return NULL;
    pool->size = size;
    for (struct member *member = pool->members; member < pool->members + size; member++) {
        member->pool = pool;
        if (!wake_open(&member->wake, err) ||
            (member > pool->members &&
             !thread_start(&member->thread, "worker", THREAD_EQUAL, run_worker, member, err))) {
            thread_pool_destroy(pool);
            return NULL;
        }
    }
    return pool;
}

void thread_pool_destroy(struct thread_pool *pool)
{
    if (!pool)
        return;
    pool->should_stop = true;
    for (struct member *member = pool->members; member < pool->members + pool->size; member++) {
        wake_member(member);
        thread_join(&member->thread);
    }
    for (size_t i = 0; i < pool->size; i++)
        wake_close(&pool->members[i].wake);
    free(pool);
}
