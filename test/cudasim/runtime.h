/* The state behind the runtime's calls, and what every call has to do first. */
#pragma once

#include <string>

#include "cuda_runtime_api.h"
#include "test/cudasim/memory.h"
#include "test/cudasim/scheduler.h"
#include "test/cudasim/support.h"

struct CUevent_st {
    bool is_timed;
    std::shared_ptr<cudasim::Recording> recording; /* The latest; none if never recorded. */
};

namespace cudasim
{

struct Runtime {
    Scheduler scheduler;
    Memory memory;
    std::vector<std::unique_ptr<CUevent_st>> events;
    bool is_streaming = false, has_context = false, only_counts_reads = false;
    std::thread::id streaming_thread;
    unsigned device_flags = 0;
    cudasim_call_cost *call_cost = nullptr;

    uint64_t first_seed = 0, most_device_bytes = 0;
    std::string failing_group;
    uint64_t failing_call = 0, faulting_kernel = 0, hanging_kernel = 0;
    uint64_t group_calls = 0, streamed_kernels = 0;

    bool is_this_thread_streaming() const;
    bool should_fail(const char *group);
};

/* Holds the lock, hidden from TSan. */
class Access
{
    Hidden hidden;

  public:
    Runtime &runtime;
    Scheduler &scheduler;
    Lock lock;

    Access();
};

enum class Conduct {
    ASYNCHRONOUS,
    SETS_UP, /* Allocates or creates. */
    BLOCKS,
    TEARS_DOWN, /* Has its effect even after an error. */
};

/* One call of the API. If `status` is not success, return it. */
class Call : public Access
{
  public:
    const char *name;
    cudaError_t status = cudaSuccess;

    Call(const char *function, Conduct conduct);

    Stream &stream(cudaStream_t handle);
    CUevent_st &event(cudaEvent_t handle);

    /* Blocks until one stream, or with nullptr every stream, has nothing left to do. */
    cudaError_t drain(const Stream *only);
};

} // namespace cudasim
