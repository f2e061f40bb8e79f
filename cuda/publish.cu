/* Copies a batch's sums into mapped host memory. On a GPU with one copy engine this stands in for
 * the download, which would queue behind the next batch's upload. */
#include "cuda/kernels.h"

static_assert((int)SUMS_ALIGNMENT == (int)CHUNK_BYTES, "a frame's sums are whole chunks");

__global__ void __launch_bounds__(BLOCK_THREADS) publish_sums(const kernel_job job)
{
    const uint32_t offset = (blockIdx.x * BLOCK_THREADS + threadIdx.x) * CHUNK_BYTES;
    const uint64_t at = (uint64_t)blockIdx.y * job.sums_bytes + offset;
    if (offset < job.sums_bytes)
        *reinterpret_cast<uint4 *>(job.mapped_sums + at) =
            *reinterpret_cast<const uint4 *>(job.sums + at);
}

#ifndef __CUDACC_RTC__
const void *publish_kernel(void)
{
    return (const void *)publish_sums;
}
#endif
