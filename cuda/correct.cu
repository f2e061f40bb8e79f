/* The correction pass. It writes whole chunks of the frame that the other passes then read. */
#include "cuda/warp_walk.cuh"

/* A TX2 has no wide multiplication, so the distance from the dark level is scaled without its sign,
 * by each half of the gain. Halves round upwards, which below the dark level is towards it. */
__device__ __forceinline__ uint32_t correct(uint32_t value, uint32_t dark, uint32_t gain,
                                            uint32_t pedestal)
{
    const bool is_below = value < dark;
    const uint32_t distance = __usad(value, dark, 0);
    const uint32_t fraction = short_product(distance, gain & 0xffff) + (is_below ? 32767 : 32768);
    const uint32_t scaled = short_product(distance, gain >> 16) + (fraction >> 16);
    return is_below ? pedestal - min(scaled, pedestal) : pedestal + min(scaled, 0xffff - pedestal);
}

/* Of pixels `i` and `i + 1`, whose dark levels are the halves of `dark`. */
template <typename Sample>
__device__ __forceinline__ uint32_t correct_pair(const Chunk<Sample> &chunk, int i, uint32_t dark,
                                                 uint32_t first_gain, uint32_t second_gain,
                                                 uint32_t pedestal)
{
    return __byte_perm(correct(chunk.unmasked(i), dark & 0xffff, first_gain, pedestal),
                       correct(chunk.unmasked(i + 1), dark >> 16, second_gain, pedestal), 0x5410);
}

template <typename Sample>
__global__ void __launch_bounds__(BLOCK_THREADS) correct_frame(const kernel_job job)
{
    WarpWalk<Sample> walk(job);
    if (!walk.has_tile)
        return;

    const correction_maps maps = job.maps;
    uint16_t *out = reinterpret_cast<uint16_t *>(
        job.corrected +
        slot_of(job.first_corrected_slot, job.corrected_slot_count) * job.corrected_slot_bytes);
    while (walk.next(job)) {
        if (!walk.chunk.holds(0)) /* Spans start on a chunk. */
            continue;
#pragma unroll
        for (int i = 0; i < Chunk<Sample>::PIXELS; i += 8) {
            const uint32_t at = short_product(walk.row, maps.pitch) + walk.column + (uint32_t)i;
            const uint4 dark = *reinterpret_cast<const uint4 *>(maps.dark + at);
            const uint4 low = *reinterpret_cast<const uint4 *>(maps.gain + at);
            const uint4 high = *reinterpret_cast<const uint4 *>(maps.gain + at + 4);
            const uint4 corrected = {
                correct_pair(walk.chunk, i, dark.x, low.x, low.y, maps.pedestal),
                correct_pair(walk.chunk, i + 2, dark.y, low.z, low.w, maps.pedestal),
                correct_pair(walk.chunk, i + 4, dark.z, high.x, high.y, maps.pedestal),
                correct_pair(walk.chunk, i + 6, dark.w, high.z, high.w, maps.pedestal)};
            *reinterpret_cast<uint4 *>(out + at) = corrected;
        }
    }
}

EXPORT_KERNEL(cuda_correct, correct_frame)
