#include "test/cudasim/runtime.h"

#include <algorithm>
#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <poll.h>
#include <unistd.h>
#include <utility>

#include "test/cudasim/pinned_reads.h"

namespace cudasim
{
namespace
{

/* The names keep a simulated run from ever passing for a real one. */
const Profile profiles[] = {
    {"SIMULATED discrete GPU", 8, 6, 2, -5, 256, false},
    {"SIMULATED TX2", 6, 2, 1, -1, 16, true},
};

uint64_t number_in(const char *variable, uint64_t fallback)
{
    const char *text = getenv(variable);
    return text ? strtoull(text, nullptr, 10) : fallback;
}

void reset(Runtime &runtime, cudasim_profile profile, uint64_t offset, cudasim_duration *duration)
{
    seed = runtime.first_seed + offset;
    runtime.is_streaming = runtime.only_counts_reads = false;
    runtime.call_cost = nullptr;
    runtime.scheduler.reset(&profiles[profile], seed, duration);
}

void check_for_leaks(const Runtime &runtime)
{
    if (runtime.memory.count() + runtime.scheduler.streams.size() + runtime.events.size() > 0)
        breach("%zu allocations, %zu streams and %zu events were leaked", runtime.memory.count(),
               runtime.scheduler.streams.size(), runtime.events.size());
}

Runtime &the_runtime();

void shut_down()
{
    Hidden hidden;
    report_pinned_reads();
    check_for_leaks(the_runtime());
    the_runtime().scheduler.stop();
}

Runtime *start_up()
{
    auto *runtime = new Runtime;
    runtime->first_seed = number_in("CUDASIM_SEED", 1);
    runtime->most_device_bytes = number_in("CUDASIM_DEVICE_BYTES", UINT64_MAX);
    runtime->faulting_kernel = number_in("CUDASIM_FAULT", 0);
    runtime->hanging_kernel = number_in("CUDASIM_HANG", 0);
    if (const char *failing = getenv("CUDASIM_FAIL")) {
        runtime->failing_group.assign(failing, strcspn(failing, ":"));
        const char *colon = strchr(failing, ':');
        runtime->failing_call = colon ? strtoull(colon + 1, nullptr, 10) : 1;
    }

    const char *profile = getenv("CUDASIM_PROFILE");
    bool is_tx2 = profile && strcmp(profile, "tx2") == 0;
    if (profile && !is_tx2 && strcmp(profile, "discrete") != 0)
        breach("CUDASIM_PROFILE is neither discrete nor tx2");
    Lock lock(runtime->scheduler.mutex);
    reset(*runtime, is_tx2 ? CUDASIM_TX2 : CUDASIM_DISCRETE, 0, nullptr);
    atexit(shut_down);
    return runtime;
}

Runtime &the_runtime()
{
    static Runtime *const runtime = start_up();
    return *runtime;
}

} // namespace

bool Runtime::is_this_thread_streaming() const
{
    return is_streaming && streaming_thread == std::this_thread::get_id();
}

bool Runtime::should_fail(const char *group)
{
    if (failing_group != group || ++group_calls != failing_call)
        return false;
    fprintf(stderr, "simulated failure %s:%" PRIu64 "\n", group, failing_call);
    return true;
}

Access::Access() : runtime(the_runtime()), scheduler(runtime.scheduler), lock(scheduler.mutex)
{
}

Call::Call(const char *function, Conduct conduct) : name(function)
{
    /* Said before anything can go wrong, since a sanitizer's report would not say it. */
    static bool is_announced;
    struct pollfd log = {STDERR_FILENO, POLLOUT, 0}; /* One test blocks it on purpose. */
    if (!std::exchange(is_announced, true) && poll(&log, 1, 0) == 1)
        fprintf(stderr, "CUDA is simulated, with CUDASIM_SEED=%" PRIu64 "\n", runtime.first_seed);

    if (Scheduler::is_in_host_function)
        breach("%s is called inside a host function", name);
    if (runtime.is_this_thread_streaming() && conduct != Conduct::ASYNCHRONOUS)
        breach("%s allocates, frees or blocks while streaming", name);

    if (conduct == Conduct::SETS_UP && !std::exchange(runtime.has_context, true) &&
        !(runtime.device_flags & cudaDeviceScheduleBlockingSync))
        breach("%s comes before cudaSetDeviceFlags has chosen how to wait", name);

    scheduler.counts.calls++;
    if (runtime.call_cost)
        scheduler.run_until(lock, scheduler.counts.now_ns + runtime.call_cost(name));
    if (scheduler.has_faulted)
        status = cudaErrorIllegalAddress;
    else if (conduct != Conduct::TEARS_DOWN &&
             (runtime.should_fail("cuda") || runtime.should_fail(name)))
        status = conduct == Conduct::SETS_UP ? cudaErrorMemoryAllocation : cudaErrorUnknown;
}

Stream &Call::stream(cudaStream_t handle)
{
    /* The toolkit's handles 1 and 2 are the legacy and per-thread default streams. */
    if (reinterpret_cast<uintptr_t>(handle) <= 2)
        breach("%s uses the default stream", name);
    for (const auto &stream : scheduler.streams) {
        if (stream.get() == handle)
            return *handle;
    }
    breach("%s is given a stream that does not exist", name);
}

CUevent_st &Call::event(cudaEvent_t handle)
{
    for (const auto &event : runtime.events) {
        if (event.get() == handle)
            return *handle;
    }
    breach("%s is given an event that does not exist", name);
}

cudaError_t Call::drain(const Stream *only)
{
    auto is_drained = [only](const std::unique_ptr<Stream> &stream) {
        return stream->queue.empty() || (only && stream.get() != only);
    };
    const auto &streams = scheduler.streams;
    scheduler.block_until(lock,
                          [&] { return std::all_of(streams.begin(), streams.end(), is_drained); });

    Visible visible;
    for (const auto &stream : streams) {
        if (!only || stream.get() == only)
            tsan::acquire(stream.get());
    }
    return scheduler.has_faulted ? cudaErrorIllegalAddress : cudaSuccess;
}

} // namespace cudasim

using cudasim::Access;

void cudasim_reset(cudasim_profile profile, uint64_t seed, cudasim_duration *duration)
{
    Access access;
    cudasim::check_for_leaks(access.runtime);
    cudasim::reset(access.runtime, profile, seed, duration);
}

void cudasim_run_until(int64_t time_ns)
{
    Access access;
    access.scheduler.run_until(access.lock, time_ns);
}

void cudasim_charge_calls(cudasim_call_cost *cost)
{
    Access().runtime.call_cost = cost;
}

void cudasim_count_batch()
{
    Access().scheduler.counts.batches++;
}

struct cudasim_counts cudasim_count()
{
    return Access().scheduler.counts;
}

void cudasim_only_count_reads()
{
    Access().runtime.only_counts_reads = true;
}

cudasim_launch cudasim_recall_launch(uint32_t age)
{
    Access access;
    const auto &launches = access.scheduler.launches;
    const uint64_t finished = access.scheduler.counts.finished[CUDASIM_KERNEL];
    if (age >= finished || age >= std::size(launches))
        cudasim::breach("no launch of that age is remembered");
    return launches[(finished - 1 - age) % std::size(launches)];
}

void cudasim_set_streaming(bool is_streaming)
{
    Access access;
    access.runtime.is_streaming = is_streaming;
    access.runtime.streaming_thread = std::this_thread::get_id();
}

void cudasim_note_host_allocation(const char *what)
{
    Access access;
    if (access.runtime.is_this_thread_streaming())
        cudasim::breach("host memory for %s is allocated while streaming", what);
}

bool cudasim_should_fail(const char *group)
{
    return Access().runtime.should_fail(group);
}
