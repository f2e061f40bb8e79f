/* In place of the CUDA back end: the CPU's, behind a queue of batches that take their time. It
 * reads a batch's frames only when the batch is collected, so a slot that is reused early shows. */
#include <stdlib.h>

#include "base/thread.h"
#include "cpu/backend.h"
#include "cuda/backend.h"
#include "test/simulation/story.h"

enum { MOST_BATCHES = 4 };

struct device {
    struct backend base, *cpu;
    const struct backend_listener *listener;
    struct backend_listener slots_only; /* The CPU's. */
    struct thread thread;
    struct wake work;
    bool should_stop;
    struct batch batches[MOST_BATCHES];
    struct prepared_plan *plans[MOST_BATCHES]; /* The CPU back end's. */
    uint64_t submitted, finished, collected;
};

static void run_device(void *argument)
{
    struct device *device = argument;
    while (!device->should_stop) {
        if (device->finished == device->submitted) {
            wake_wait(&device->work, -1, NO_DEADLINE);
            continue;
        }
        world_hold_up(one_in(20) ? random_ns(30 * story.device_ns) : story.device_ns);
        device->finished++;
        wake_signal(device->listener->wake);
    }
}

static uint8_t *allocate_frames(struct backend *backend, const struct plane *plane,
                                uint32_t slot_count, struct error *err)
{
    struct backend *cpu = ((struct device *)backend)->cpu;
    return cpu->ops->allocate_frames(cpu, plane, slot_count, err);
}

/* The one device, for `release`, which is not told. */
static struct device *the_device;

static struct prepared_plan *prepare(struct backend *backend, const struct plan *plan,
                                     uint32_t max_batch, const struct backend_listener *listener,
                                     struct error *err)
{
    struct device *device = (struct device *)backend;
    world_hold_up(random_ns(20 * NS_PER_MS));
    if (device->listener && one_in(story.refusal_chance)) {
        sights->refused_plans++;
        error_set(err, "the device has no memory for this plan");
        return NULL;
    }
    device->listener = listener;
    device->slots_only = *listener;
    device->slots_only.frames = NULL;
    return device->cpu->ops->prepare(device->cpu, plan, max_batch, &device->slots_only, err);
}

static void release(struct prepared_plan *prepared)
{
    struct device *device = the_device;
    for (uint64_t i = device->collected; !facts.has_device_failed && i < device->submitted; i++)
        CHECK(device->plans[i % MOST_BATCHES] != prepared);
    device->cpu->ops->release(prepared);
}

static bool submit(struct backend *backend, struct batch batch, struct error *err)
{
    (void)err;
    struct device *device = (struct device *)backend;
    CHECK(device->submitted - device->collected < backend->depth && batch.frame_count > 0);
    device->plans[device->submitted % MOST_BATCHES] = backend->committed;
    device->batches[device->submitted++ % MOST_BATCHES] = batch;
    wake_signal(&device->work);
    return true;
}

static enum collect_result collect(struct backend *backend, struct batch_result *result,
                                   struct error *err)
{
    struct device *device = (struct device *)backend;
    if (device->collected == device->finished)
        return COLLECT_NOTHING;
    /* Chance alone would hardly ever bring it together with a driver that hangs. */
    if (one_in(facts.has_hung ? 2 : story.device_fault_chance)) {
        sights->device_faults++;
        facts.has_device_failed = true;
        backend->is_broken = one_in(2);
        error_set(err, "the device has faulted");
        return COLLECT_FAILED;
    }
    struct backend *cpu = device->cpu;
    backend_commit(cpu, device->plans[device->collected % MOST_BATCHES]);
    CHECK(cpu->ops->submit(cpu, device->batches[device->collected++ % MOST_BATCHES], err));
    return cpu->ops->collect(cpu, result, err);
}

static void destroy(struct backend *backend)
{
    struct device *device = (struct device *)backend;
    CHECK(!backend->is_broken);
    device->should_stop = true;
    wake_signal(&device->work);
    thread_join(&device->thread);
    wake_close(&device->work);
    backend_commit(device->cpu, backend->committed);
    device->cpu->ops->destroy(device->cpu);
    free(device);
}

struct backend *cuda_backend_create(const struct cuda_options *options, struct error *err)
{
    static const struct backend_ops ops = {allocate_frames, prepare, release,
                                           submit,          collect, destroy};
    (void)options;
    struct device *device = the_device = calloc(1, sizeof *device);
    CHECK(device && story.device_depth <= MOST_BATCHES);
    device->base =
        (struct backend){&ops, "cuda", "SIMULATED", .is_pinned = true, .depth = story.device_depth};
    CHECK((device->cpu = cpu_backend_create(true, err)) && wake_open(&device->work, err) &&
          thread_start(&device->thread, "device", THREAD_EQUAL, run_device, device, err));
    return &device->base;
}

bool cuda_is_expected(void)
{
    return false;
}
