/* Linked in with --wrap, so that production code needs no hook for the stand-in. One wrapper says
 * when a back end is streaming, two watch the daemon's own allocations and let them fail, and one
 * says when the host's plugins get their pixels. */
#include "base/memory.h"
#include "cuda/backend.h"
#include "roi/tasks.h"
#include "test/cudasim/cudasim.h"

__typeof__(cuda_backend_create) __real_cuda_backend_create, __wrap_cuda_backend_create;
__typeof__(memory_new) __real_memory_new, __wrap_memory_new;
__typeof__(memory_map) __real_memory_map, __wrap_memory_map;
__typeof__(task_runner_run) __real_task_runner_run, __wrap_task_runner_run;

static const struct backend_ops *real_ops;

/* These two are all that the pipeline calls while frames flow. */
static bool submit(struct backend *backend, struct batch batch, struct error *err)
{
    cudasim_set_streaming(true);
    bool is_submitted = real_ops->submit(backend, batch, err);
    cudasim_set_streaming(false);
    cudasim_count_batch();
    return is_submitted;
}

static enum collect_result collect(struct backend *backend, struct batch_result *result,
                                   struct error *err)
{
    cudasim_set_streaming(true);
    cudasim_allow_pinned_reads(CUDASIM_COPIES); /* Of the sums. */
    enum collect_result outcome = real_ops->collect(backend, result, err);
    cudasim_allow_pinned_reads(CUDASIM_NO_READS);
    cudasim_set_streaming(false);
    return outcome;
}

/* It copies the plugins' ROIs out of the ring, and may shift and correct them on the way. */
const uint8_t *__wrap_task_runner_run(struct task_runner *runner, struct batch batch)
{
    enum cudasim_reads before = cudasim_allow_pinned_reads(CUDASIM_ANY_READS);
    const uint8_t *results = __real_task_runner_run(runner, batch);
    cudasim_allow_pinned_reads(before);
    return results;
}

struct backend *__wrap_cuda_backend_create(const struct cuda_options *options, struct error *err)
{
    static struct backend_ops ops;
    struct backend *backend = __real_cuda_backend_create(options, err);
    if (!backend)
        return NULL;
    real_ops = backend->ops;
    ops = *real_ops;
    ops.submit = submit;
    ops.collect = collect;
    backend->ops = &ops;
    return backend;
}

static bool is_refused(const char *what, struct error *err)
{
    cudasim_note_host_allocation(what);
    return cudasim_should_fail("memory") && !error_set(err, "cannot allocate %s", what);
}

void *__wrap_memory_new(size_t count, size_t size, const char *what, struct error *err)
{
    return is_refused(what, err) ? NULL : __real_memory_new(count, size, what, err);
}

void *__wrap_memory_map(size_t bytes, const char *what, struct error *err)
{
    return is_refused(what, err) ? NULL : __real_memory_map(bytes, what, err);
}
