/* What nvcc gives a .cu file, for a host C++ compiler. Included ahead of each with -include. */
#pragma once

#include <math.h>
#include <stdint.h>

#include "cuda_runtime_api.h"

/* Blocks run one at a time, so one static serves as each block's shared memory. Kernels are
 * static too, since ASan guards only the statics of functions with internal linkage. */
#define __global__ static
#define __shared__ static
#define __device__
#define __forceinline__ inline __attribute__((always_inline))
#define __launch_bounds__(...)

struct alignas(8) uint2 {
    uint32_t x, y;
};

struct alignas(16) uint4 {
    uint32_t x, y, z, w;
};

struct alignas(16) double2 {
    double x, y;
};

namespace cudasim
{
dim3 block_size();
dim3 grid_size();
dim3 thread_index();
dim3 block_index();
void synchronise_block(int line);
uint64_t shuffle_xor(uint32_t lanes, uint64_t value, int distance);

/* A host compiler cannot read kernel<<<...>>>(...). checks.mk rewrites it as
 * cudasim::launch(kernel, {...}, ...). */
struct Configuration {
    dim3 grid, block;
    size_t shared_bytes;
    cudaStream_t stream;
};

void launch_bound(const void *kernel, void (*call)(const void *bound), const void *bound,
                  size_t bytes, const Configuration &configuration);

template <typename... Parameters, typename... Values>
void launch(void (*kernel)(Parameters...), const Configuration &configuration, Values... values)
{
    const auto bound = [=] { kernel(values...); };
    launch_bound(
        reinterpret_cast<const void *>(kernel),
        [](const void *own) { (*static_cast<decltype(&bound)>(own))(); }, &bound, sizeof bound,
        configuration);
}
} // namespace cudasim

#define threadIdx (cudasim::thread_index())
#define blockDim (cudasim::block_size())
#define gridDim (cudasim::grid_size())
#define blockIdx (cudasim::block_index())

#define __syncthreads() cudasim::synchronise_block(__LINE__)

#define __syncwarp() (void)cudasim::shuffle_xor(0xffffffffU, 0, 1)

template <typename Value>
Value __shfl_xor_sync(uint32_t lanes, Value value, int distance)
{
    return static_cast<Value>(cudasim::shuffle_xor(lanes, value, distance));
}

inline uint32_t __funnelshift_lc(uint32_t low, uint32_t high, uint32_t shift)
{
    return uint32_t((uint64_t(high) << 32 | low) << (shift < 32 ? shift : 32) >> 32);
}

inline uint32_t __byte_perm(uint32_t low, uint32_t high, uint32_t selectors)
{
    uint32_t result = 0;
    for (uint32_t i = 0; i < 4; i++)
        result |= uint32_t((uint64_t(high) << 32 | low) >> (selectors >> 4 * i & 7) * 8 & 0xff)
                  << 8 * i;
    return result;
}

inline uint32_t __brev(uint32_t value)
{
    uint32_t reversed = 0;
    for (int i = 0; i < 32; i++)
        reversed |= (value >> i & 1) << (31 - i);
    return reversed;
}

inline void sincospi(double turns, double *sine, double *cosine)
{
    *sine = sin(turns * M_PI);
    *cosine = cos(turns * M_PI);
}

inline uint32_t __usad(uint32_t a, uint32_t b, uint32_t sum)
{
    return (a > b ? a - b : b - a) + sum;
}

/* Not instrumented. In shared memory it tells the access checks itself. */
uint32_t atomicAdd(uint32_t *address, uint32_t value);

template <typename Value>
Value min(Value a, Value b)
{
    return a < b ? a : b;
}

template <typename Value>
Value max(Value a, Value b)
{
    return a > b ? a : b;
}
