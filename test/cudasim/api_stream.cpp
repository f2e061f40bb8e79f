/* The calls that make streams and launch work on them. */
#include <algorithm>
#include <cstring>
#include <utility>

#include "cudasim_kernel.h"
#include "test/cudasim/executor.h"
#include "test/cudasim/runtime.h"

using namespace cudasim;

cudaError_t cudaStreamCreateWithPriority(cudaStream_t *stream, unsigned flags, int priority)
{
    Call call(__func__, Conduct::SETS_UP);
    if (!(flags & cudaStreamNonBlocking))
        breach("a stream without cudaStreamNonBlocking waits for the default stream");
    if (call.status)
        return call.status;

    call.scheduler.streams.push_back(std::make_unique<Stream>());
    *stream = call.scheduler.streams.back().get();
    (*stream)->priority = std::clamp(priority, call.scheduler.profile->most_urgent_priority, 0);
    (*stream)->fiber = tsan::create_fiber();
    return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream)
{
    Call call(__func__, Conduct::TEARS_DOWN);
    cudaError_t status = call.drain(&call.stream(stream));
    tsan::destroy_fiber(stream->fiber);
    auto &streams = call.scheduler.streams;
    streams.erase(std::find_if(streams.begin(), streams.end(),
                               [stream](const auto &each) { return each.get() == stream; }));
    return status;
}

cudaError_t cudaStreamQuery(cudaStream_t stream)
{
    Call call(__func__, Conduct::ASYNCHRONOUS);
    if (call.status || !call.stream(stream).queue.empty())
        return call.status ? call.status : cudaErrorNotReady;
    Visible visible;
    tsan::acquire(stream);
    return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream)
{
    Call call(__func__, Conduct::BLOCKS);
    cudaError_t status = call.drain(&call.stream(stream));
    return call.status ? call.status : status;
}

cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void *argument)
{
    Call call(__func__, Conduct::ASYNCHRONOUS);
    Stream &target = call.stream(stream);
    if (call.status)
        return call.status;

    Work work;
    work.kind = CUDASIM_HOST_FUNCTION;
    work.effect = [=] { function(argument); };
    call.scheduler.queue(target, std::move(work));
    return cudaSuccess;
}

/* Registers and static shared memory are the compiler's to know; test_toolkits.py checks them. */
static void check_tx2_limits(dim3 grid, dim3 block, size_t shared_bytes)
{
    uint64_t threads = uint64_t(block.x) * block.y * block.z;
    bool is_empty = threads == 0 || grid.x == 0 || grid.y == 0 || grid.z == 0;
    if (is_empty || threads > 1024 || block.z > 64 || grid.x > INT32_MAX || grid.y > 65535 ||
        grid.z > 65535 || shared_bytes > 48 * KIB)
        breach("a launch of %ux%ux%u blocks of %ux%ux%u threads with %zu shared bytes is beyond "
               "the TX2's limits",
               grid.x, grid.y, grid.z, block.x, block.y, block.z, shared_bytes);
}

/* Any word of the argument that is a device address is taken for a pointer. */
static void translate(const Memory &memory, Launch &launch)
{
    for (size_t offset = 0; offset < sizeof launch.arguments; offset += sizeof(void *)) {
        uint8_t *word, *place = launch.arguments.bytes + offset;
        memcpy(&word, place, sizeof word);
        if (const Allocation *allocation = memory.at_device(word)) {
            word = allocation->bytes + (word - allocation->device);
            memcpy(place, &word, sizeof word);
            launch.reachable.push_back(*allocation);
        }
    }
}

static Fate fate_of_next_kernel(Runtime &runtime)
{
    if (!runtime.is_this_thread_streaming())
        return Fate::FINISHES;
    runtime.streamed_kernels++;
    if (runtime.streamed_kernels == runtime.faulting_kernel)
        return Fate::FAULTS;
    return runtime.streamed_kernels == runtime.hanging_kernel ? Fate::HANGS : Fate::FINISHES;
}

static cudaError_t queue_launch(Launch launch, size_t shared_bytes, cudaStream_t stream)
{
    Call call("cudaLaunchKernel", Conduct::ASYNCHRONOUS);
    Stream &target = call.stream(stream);
    const dim3 grid = launch.grid;
    check_tx2_limits(grid, launch.block, shared_bytes);
    if (call.status)
        return call.status;

    launch.random = call.scheduler.next_random();
    launch.only_counts_reads = call.runtime.only_counts_reads;
    translate(call.runtime.memory, launch);
    if (const Allocation *allocation = call.runtime.memory.at_device(launch.frames))
        launch.frames = allocation->bytes;

    Work work;
    work.kind = CUDASIM_KERNEL;
    work.kernel = launch.kernel;
    for (const Allocation &allocation : launch.reachable)
        work.uses.push_back(allocation.bytes);
    work.blocks = uint64_t(grid.x) * grid.y * grid.z;
    work.fate = fate_of_next_kernel(call.runtime);
    if (work.fate == Fate::FINISHES) /* Otherwise its sums stay an earlier batch's. */
        work.execute = [launch] { return execute(launch); };
    call.scheduler.queue(target, std::move(work));
    return cudaSuccess;
}

cudaError_t cudaLaunchKernel(const void *kernel, dim3 grid, dim3 block, void **arguments,
                             size_t shared_bytes, cudaStream_t stream)
{
    struct Bound {
        void (*kernel)(kernel_job job);
        kernel_job job;
    } bound = {reinterpret_cast<void (*)(kernel_job)>(const_cast<void *>(kernel)),
               *static_cast<const kernel_job *>(arguments[0])};
    static_assert(sizeof bound <= sizeof(Arguments));

    Launch launch = {kernel,
                     [](const void *own) {
                         const auto *copy = static_cast<const Bound *>(own);
                         copy->kernel(copy->job);
                     },
                     {},
                     grid,
                     block};
    memcpy(launch.arguments.bytes, &bound, sizeof bound);
    launch.frames = bound.job.frames;
    return queue_launch(launch, shared_bytes, stream);
}

static thread_local cudaError_t last_error;

void cudasim::launch_bound(const void *kernel, void (*call)(const void *), const void *bound,
                           size_t bytes, const Configuration &configuration)
{
    Launch launch = {kernel, call, {}, configuration.grid, configuration.block};
    if (bytes > sizeof launch.arguments)
        breach("the stand-in takes only %zu bytes of arguments", sizeof launch.arguments);
    memcpy(launch.arguments.bytes, bound, bytes);
    if (cudaError_t status = queue_launch(launch, configuration.shared_bytes, configuration.stream))
        last_error = status;
}

cudaError_t cudaGetLastError()
{
    return std::exchange(last_error, cudaSuccess);
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes *attributes, const void *kernel)
{
    Call call(__func__, Conduct::SETS_UP);
    attributes->maxThreadsPerBlock = 1024;
    return call.status || kernel ? call.status : cudaErrorInvalidValue;
}
