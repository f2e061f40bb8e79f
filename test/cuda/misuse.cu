/* `misuse NAME` makes one mistake, which the stand-in must catch. See test_stand_in.py. */
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <sys/prctl.h>

extern "C" {
#include "base/memory.h"
}
#include "cuda/kernels.h"
#include "test/cudasim/cudasim.h"

namespace
{

const size_t BYTES = 4096;
cudaStream_t stream, other_stream;
cudaEvent_t event;
void *device, *pinned;

uint32_t *words_of(const kernel_job &job)
{
    return reinterpret_cast<uint32_t *>(job.sums);
}

__global__ void add_atomically(const kernel_job job)
{
    atomicAdd(words_of(job), 1);
}

__global__ void add_plainly(const kernel_job job)
{
    if (threadIdx.x == 0)
        *words_of(job) += 1;
}

__global__ void load_misaligned(const kernel_job job)
{
    const uint4 loaded = *reinterpret_cast<const uint4 *>(job.sums + 4);
    atomicAdd(words_of(job), loaded.x + loaded.w);
}

__global__ void read_past_the_end(const kernel_job job)
{
    atomicAdd(words_of(job), job.sums[BYTES]);
}

__global__ void share_without_a_barrier(const kernel_job job)
{
    __shared__ uint32_t values[64];
    values[threadIdx.x] = 1;
    __syncthreads();
    atomicAdd(words_of(job), values[63 - threadIdx.x]);
    values[threadIdx.x] = 2;
}

__global__ void skip_a_barrier(const kernel_job)
{
    if (threadIdx.x < 40)
        __syncthreads();
}

__global__ void take_two_barriers(const kernel_job job)
{
    if (threadIdx.x < 32) {
        __syncthreads();
    } else {
        atomicAdd(words_of(job), 1);
        __syncthreads();
    }
}

__global__ void skip_a_shuffle(const kernel_job)
{
    if (threadIdx.x % 2)
        __shfl_xor_sync(UINT32_MAX, 1U, 1);
}

__global__ void take_two_shuffles(const kernel_job)
{
    __shfl_xor_sync(UINT32_MAX, 1U, threadIdx.x % 2 ? 1 : 2);
}

/* Each thread draws a ticket, so the words show the order in which the threads ran. */
__global__ void draw_tickets(const kernel_job job)
{
    words_of(job)[1 + blockIdx.x * 64 + threadIdx.x] = atomicAdd(words_of(job), 1);
}

/* With it, work does not run by itself. */
int64_t take_a_moment(cudasim_work, const void *)
{
    return 1;
}

void launch(void (*kernel)(kernel_job), dim3 grid = {4, 1, 1}, unsigned threads = 64)
{
    kernel_job job = {};
    job.sums = static_cast<uint8_t *>(device);
    void *arguments[] = {&job};
    cudaLaunchKernel(reinterpret_cast<void *>(kernel), grid, {threads, 1, 1}, arguments, 0, stream);
}

void download(cudaStream_t on)
{
    cudaMemcpyAsync(pinned, device, BYTES, cudaMemcpyDeviceToHost, on);
}

void print_thread_order()
{
    launch(draw_tickets);
    download(stream);
    cudaStreamSynchronize(stream);
    for (int i = 1; i <= 4 * 64; i++)
        printf("%u ", static_cast<uint32_t *>(pinned)[i]);
}

void do_it_right()
{
    launch(add_atomically);
    cudaEventRecord(event, stream);
    cudaStreamWaitEvent(other_stream, event, 0);
    download(other_stream);
    cudaStreamSynchronize(other_stream);
    printf("%u\n", *static_cast<uint32_t *>(pinned));
}

void allocate_on_the_heap()
{
    error err;
    for (int i = 0; i < 8; i++) /* A register may keep the last one reachable. */
        printf("%d", memory_new(1, BYTES, "a test", &err) != nullptr);
}

void read_pinned_as(const char *thread, bool copies)
{
    static char copy[BYTES];
    static volatile size_t bytes = BYTES; /* So that the copy stays a call. */
    prctl(PR_SET_NAME, thread);
    printf("%d", *static_cast<char *>(copies ? memcpy(copy, pinned, bytes) : pinned));
}

#define STREAMING(statement) [] { cudasim_set_streaming(true), statement; }

const struct {
    const char *name;
    void (*run)();
} cases[] = {
    {"nothing", do_it_right},
    {"thread-order", print_thread_order},
    {"default-stream", [] { download(nullptr); }},
    {"blocking-stream", [] { cudaStreamCreateWithPriority(&stream, 0, 0); }},
    {"pageable-copy", [] { cudaMemcpyAsync(device, &event, 4, cudaMemcpyHostToDevice, stream); }},
    {"long-copy",
     [] { cudaMemcpyAsync(device, pinned, BYTES + 1, cudaMemcpyHostToDevice, stream); }},
    {"call-in-host-function",
     [] {
         cudaLaunchHostFunc(
             stream, [](void *) { cudaEventQuery(event); }, nullptr);
     }},
    {"host-reads-device", [] { printf("%d", *static_cast<char *>(device)); }},
    {"host-reads-early", [] { download(stream), printf("%d", *static_cast<char *>(pinned)); }},
    {"capture-reads-pinned", [] { read_pinned_as("capture", false); }},
    {"process-copies-pinned", [] { read_pinned_as("process", true); }},
    {"another-copies-pinned", [] { read_pinned_as("another", true); }},
    {"streams-unordered", [] { launch(draw_tickets), download(other_stream); }},
    {"misaligned", [] { launch(load_misaligned); }},
    {"past-the-end", [] { launch(read_past_the_end); }},
    {"two-blocks", [] { launch(add_plainly); }},
    {"shared-race", [] { launch(share_without_a_barrier); }},
    {"skipped-barrier", [] { launch(skip_a_barrier); }},
    {"two-barriers", [] { launch(take_two_barriers); }},
    {"skipped-shuffle", [] { launch(skip_a_shuffle); }},
    {"two-shuffles", [] { launch(take_two_shuffles); }},
    {"early-free", [] { launch(add_atomically), cudaFree(device); }},
    {"many-threads",
     [] {
         launch(add_atomically, {1, 1, 1}, 1025);
     }},
    {"tall-grid",
     [] {
         launch(add_atomically, {1, 65536, 1});
     }},
    {"malloc-streaming", STREAMING(cudaMalloc(&device, 1))},
    {"pin-streaming", STREAMING(cudaHostAlloc(&pinned, 1, 0))},
    {"event-streaming", STREAMING(cudaEventCreate(&event))},
    {"stream-sync-streaming", STREAMING(cudaStreamSynchronize(stream))},
    {"event-sync-streaming", STREAMING(cudaEventSynchronize(event))},
    {"device-sync-streaming", STREAMING(cudaDeviceSynchronize())},
    {"heap-streaming", STREAMING(allocate_on_the_heap())},
    {"heap-leak", allocate_on_the_heap},
    {"event-leak", [] { cudaEventCreate(&event); }},
    {"stream-leak", [] { cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking, 0); }},
    {"device-leak", [] { cudaMalloc(&device, 1); }},
};

} // namespace

int main(int argc, char **argv)
{
    if (argc != 2 || strcmp(argv[1], "no-flags") != 0)
        cudaSetDeviceFlags(cudaDeviceScheduleBlockingSync);
    cudasim_reset(CUDASIM_DISCRETE, 0,
                  argc == 2 && strcmp(argv[1], "early-free") == 0 ? take_a_moment : nullptr);
    cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking, 0);
    cudaStreamCreateWithPriority(&other_stream, cudaStreamNonBlocking, 0);
    cudaEventCreate(&event);
    cudaMalloc(&device, BYTES);
    cudaHostAlloc(&pinned, BYTES, cudaHostAllocMapped);
    memset(pinned, 0, BYTES);
    cudaMemcpyAsync(device, pinned, BYTES, cudaMemcpyHostToDevice, stream);
    cudaStreamSynchronize(stream);

    for (const auto &each : cases) {
        if (argc == 2 && strcmp(argv[1], each.name) == 0)
            each.run();
    }

    cudasim_set_streaming(false);
    cudaDeviceSynchronize();
    cudaFree(device);
    cudaFreeHost(pinned);
    cudaEventDestroy(event);
    cudaStreamDestroy(other_stream);
    cudaStreamDestroy(stream);
    return EXIT_SUCCESS;
}
