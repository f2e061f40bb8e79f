/* Runs a kernel on the CPU, one CUDA thread at a time.
 *
 * Blocks run in shuffled order. In a block the warps run in shuffled order, each all the way to
 * its next __syncthreads, which is the worst that a GPU may do to a kernel that lacks one. In a
 * warp the lanes run in shuffled order, each to its next warp shuffle. */
#pragma once

#include "cuda/kernels.h"
#include "cuda_runtime_api.h"
#include "test/cudasim/memory.h"

namespace cudasim
{

struct alignas(16) Arguments {
    uint8_t bytes[256];
};

struct Launch {
    const void *kernel;
    void (*call)(const void *arguments);
    Arguments arguments; /* With their device addresses translated. */
    dim3 grid, block;
    uint64_t random;
    std::vector<Allocation> reachable; /* What the arguments point into. */
    bool only_counts_reads;
    const void *frames; /* Those of a struct kernel_job, or else NULL. */
};

/* Returns the warps that read from the job's frames. Only the TSan build sees any. */
uint64_t execute(const Launch &launch);

/* For the access checks: the CUDA thread that is running. */
struct Actor {
    uint32_t block, thread, barriers_passed;
};

Actor current_actor();
bool is_on_a_thread_stack(const void *address);

} // namespace cudasim
