/* Takes the place of the upload for 16-bit samples that still need their shift. It reads the pinned
 * ring once, in order, and so the passes and the plugins see only shifted frames. */
#include "cuda/tile_walk.cuh"

__global__ void __launch_bounds__(BLOCK_THREADS) shift_band(const kernel_job job)
{
    const uint32_t offset = (blockIdx.x * BLOCK_THREADS + threadIdx.x) * CHUNK_BYTES;
    if (offset >= job.band_bytes)
        return;
    const uint4 raw = *reinterpret_cast<const uint4 *>(
        job.frames + slot_of(job.first_slot, job.slot_count) * job.slot_bytes + offset);
    const uint32_t shift = job.shift, kept = (0xffffU >> shift) * 0x10001U;
    const uint4 shifted = {raw.x >> shift & kept, raw.y >> shift & kept, raw.z >> shift & kept,
                           raw.w >> shift & kept};
    *reinterpret_cast<uint4 *>(
        job.corrected +
        slot_of(job.first_corrected_slot, job.corrected_slot_count) * job.slot_bytes + offset) =
        shifted;
}

#ifndef __CUDACC_RTC__
const void *shift_kernel(void)
{
    return (const void *)shift_band;
}
#endif
