#include "base/crew.h"

#include <stdlib.h>

#include "base/memory.h"
#include "base/thread.h"
#include "base/wake.h"

/* About what falling asleep and being woken costs. One job often follows another within it. */
#define SPIN_NS (30 * NS_PER_US)

/* The gate's lower bits count the workers inside, and its upper ones the jobs so far. The foreman
 * changes the job only while the gate is shut and nobody is inside. */
enum { GATE_INSIDE = 0xffff, GATE_OPEN = 1 << 16, GATE_JOB = 1 << 17 };

struct member {
    struct crew *crew;
    atomic_size_t next; /* Of its own indices, which the others take too when theirs are done. */
    size_t end;
    atomic_bool is_asleep;
    struct wake wake;
    struct thread thread;
    struct crew_shift shift;
    char apart[64]; /* From the next one's cache line. */
};

struct crew {
    _Atomic uint64_t gate;
    atomic_bool should_stop;
    crew_task *task;
    void *context;
    uint32_t size;
    struct member members[]; /* The foreman first. */
};

/* False if there was nothing left to do. */
static bool work(struct member *self)
{
    struct crew *crew = self->crew;
    size_t following = 0;
    for (size_t i = 0; i < crew->size; i++) {
        struct member *owner = &crew->members[((size_t)(self - crew->members) + i) % crew->size];
        for (size_t index; (index = owner->next++) < owner->end; following = index + 1)
            crew->task(crew->context, index, index > 0 && index == following);
    }
    return following > 0;
}

static void rouse(struct member *member)
{
    if (atomic_exchange(&member->is_asleep, false))
        wake_signal(&member->wake);
}

/* Returns when the gate may have changed from `gate`. */
static void await_change(struct member *self, uint64_t gate)
{
    const struct crew *crew = self->crew;
    for (int64_t until_ns = clock_now_ns() + SPIN_NS; clock_now_ns() < until_ns;) {
        if (crew->gate != gate)
            return;
    }
    /* Look again after saying so: a change in between would not have woken it. */
    self->is_asleep = true;
    if (crew->gate == gate && !crew->should_stop)
        wake_wait(&self->wake, -1, NO_DEADLINE);
    self->is_asleep = false;
}

static void help(struct member *self)
{
    int64_t start_ns = clock_now_ns();
    if (work(self))
        self->shift = (struct crew_shift){self->shift.start_ns ? self->shift.start_ns : start_ns,
                                          clock_now_ns()};
    if ((--self->crew->gate & (GATE_INSIDE | GATE_OPEN)) == 0)
        rouse(&self->crew->members[0]);
}

static void run_worker(void *argument)
{
    struct member *self = argument;
    struct crew *crew = self->crew;
    for (uint64_t last_job = 0; !crew->should_stop;) {
        uint64_t gate = crew->gate;
        if (!(gate & GATE_OPEN) || gate / GATE_JOB == last_job) {
            await_change(self, gate);
        } else if (atomic_compare_exchange_strong(&crew->gate, &gate, gate + 1)) {
            last_job = gate / GATE_JOB;
            help(self);
        }
    }
}

void crew_run(struct crew *crew, crew_task *task, void *context, size_t count)
{
    size_t hands = crew ? MIN(crew->size, count) : 1;
    if (hands < 2) {
        for (size_t index = 0; index < count; index++)
            task(context, index, index > 0);
        return;
    }

    crew->task = task;
    crew->context = context;
    for (size_t i = 0; i < crew->size; i++) {
        crew->members[i].next = count * MIN(i, hands) / hands;
        crew->members[i].end = count * MIN(i + 1, hands) / hands;
    }
    crew->gate += GATE_JOB + GATE_OPEN;
    for (size_t i = 1; i < hands; i++)
        rouse(&crew->members[i]);

    work(&crew->members[0]);
    crew->gate -= GATE_OPEN;
    for (uint64_t gate = crew->gate; gate & GATE_INSIDE; gate = crew->gate)
        await_change(&crew->members[0], gate);
}

struct crew_shift crew_take_shift(struct crew *crew, uint32_t worker)
{
    struct crew_shift shift = crew->members[worker + 1].shift;
    crew->members[worker + 1].shift = (struct crew_shift){0};
    return shift;
}

struct crew *crew_create(uint32_t size, struct error *err)
{
    struct crew *crew =
        memory_new(1, sizeof *crew + size * sizeof crew->members[0], "the workers", err);
    if (!crew)
        return NULL;
    crew->size = size;
    for (struct member *member = crew->members; member < crew->members + size; member++) {
        member->crew = crew;
        if (!wake_open(&member->wake, err) ||
            (member > crew->members &&
             !thread_start(&member->thread, "worker", THREAD_EQUAL, run_worker, member, err))) {
            crew_destroy(crew);
            return NULL;
        }
    }
    return crew;
}

void crew_destroy(struct crew *crew)
{
    if (!crew)
        return;
    crew->should_stop = true;
    for (struct member *member = crew->members; member < crew->members + crew->size; member++) {
        rouse(member);
        thread_join(&member->thread);
    }
    for (size_t i = 0; i < crew->size; i++)
        wake_close(&crew->members[i].wake);
    free(crew);
}
