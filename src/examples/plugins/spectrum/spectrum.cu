/* The CUDA part of the spectrum plugin: a radix-2 FFT in shared memory. Two launches cover a whole
 * batch. The first sums the magnitudes of some of a frame's rows in each block, and the second adds
 * up the blocks. */
#include "spectrum.h"

enum {
    THREADS = 256,
    BLOCKS_PER_FRAME = 8,
    MAX_WIDTH = 2048, /* A row and its twiddle factors then fill the 48 KiB of shared memory. */
};

__device__ static double *partial_sums_of(const spectrum &state, uint32_t frame, uint32_t block)
{
    return state.partial_sums + ((size_t)frame * BLOCKS_PER_FRAME + block) * state.bins;
}

/* In place. `row` starts in bit-reversed order. */
__device__ static void transform(double2 *row, const double2 *twiddles, uint32_t width)
{
    for (uint32_t half = 1; half < width; half *= 2) {
        __syncthreads();
        for (uint32_t pair = threadIdx.x; pair < width / 2; pair += THREADS) {
            const uint32_t step = pair & (half - 1), at = 2 * pair - step;
            const double2 w = twiddles[(size_t)step * (width / 2 / half)], a = row[at],
                          b = row[at + half];
            const double2 turned = {b.x * w.x - b.y * w.y, b.x * w.y + b.y * w.x};
            row[at] = {a.x + turned.x, a.y + turned.y};
            row[at + half] = {a.x - turned.x, a.y - turned.y};
        }
    }
    __syncthreads();
}

__global__ void sum_rows(const spectrum state, const roicast_batch batch)
{
    __shared__ double2 row[MAX_WIDTH], twiddles[MAX_WIDTH / 2];
    const uint32_t width = batch.width, frame = blockIdx.y;
    double *sums = partial_sums_of(state, frame, blockIdx.x);
    for (uint32_t i = threadIdx.x; i < width / 2; i += THREADS)
        sincospi(-2.0 * i / width, &twiddles[i].y, &twiddles[i].x);
    for (uint32_t bin = threadIdx.x; bin < state.bins; bin += THREADS)
        sums[bin] = 0;

    for (uint32_t y = blockIdx.x; y < batch.height; y += BLOCKS_PER_FRAME) {
        for (uint32_t x = threadIdx.x; x < width; x += THREADS)
            row[(uint64_t)__brev(x) * width >> 32] = {(double)roicast_pixel(&batch, frame, x, y),
                                                      0};
        transform(row, twiddles, width);
        for (uint32_t bin = threadIdx.x; bin < state.bins; bin += THREADS)
            sums[bin] += sqrt(row[bin].x * row[bin].x + row[bin].y * row[bin].y);
        __syncthreads();
    }
}

__global__ void sum_blocks(const spectrum state, const roicast_batch batch)
{
    const uint32_t frame = blockIdx.x;
    for (uint32_t bin = threadIdx.x; bin < state.bins; bin += THREADS) {
        double sum = 0;
        for (uint32_t block = 0; block < BLOCKS_PER_FRAME; block++)
            sum += partial_sums_of(state, frame, block)[bin];
        spectrum_store(&state, &batch, frame, bin, sum);
    }
}

int spectrum_cuda_create(spectrum *state, roicast_setup *setup)
{
    if (setup->width > MAX_WIDTH) {
        setup->cuda_stream = nullptr; /* The CPU part takes it. */
        return 0;
    }

    /* CUDA loads a kernel when it is first used, which takes milliseconds. Asking about it does
     * that now, and not while frames wait. */
    cudaFuncAttributes unused;
    size_t count = (size_t)setup->max_batch * BLOCKS_PER_FRAME * state->bins;
    cudaError_t status = cudaFuncGetAttributes(&unused, (const void *)sum_rows);
    if (status == cudaSuccess)
        status = cudaFuncGetAttributes(&unused, (const void *)sum_blocks);
    if (status == cudaSuccess)
        status = cudaMalloc((void **)&state->partial_sums, count * sizeof(double));
    return status == cudaSuccess ? 0 : setup->refuse(setup, "CUDA: %s", cudaGetErrorString(status));
}

int spectrum_cuda_enqueue(void *own, const roicast_batch *batch)
{
    const spectrum *state = (const spectrum *)own;
    cudaStream_t stream = (cudaStream_t)batch->cuda_stream;
    const dim3 blocks(BLOCKS_PER_FRAME, batch->frame_count);
    sum_rows<<<blocks, THREADS, 0, stream>>>(*state, *batch);
    sum_blocks<<<batch->frame_count, THREADS, 0, stream>>>(*state, *batch);
    return cudaGetLastError();
}

void spectrum_cuda_destroy(spectrum *state)
{
    if (state->partial_sums)
        cudaFree(state->partial_sums);
}
