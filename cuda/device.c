#include "cuda/device.h"

#include <stdio.h>
#include <string.h>

#include "cuda/backend.h"
#include "cuda/kernels.h"

bool cuda_check(cudaError_t status, const char *action, struct error *err)
{
    return status == cudaSuccess || error_set(err, "CUDA cannot %s: %s (error %d)", action,
                                              cudaGetErrorString(status), (int)status);
}

bool cuda_is_built(void)
{
    return true;
}

bool cuda_is_expected(void)
{
    int version = 0;
    return cudaDriverGetVersion(&version) == cudaSuccess && version > 0;
}

bool device_allocate(void *pointer_to_set, size_t bytes, const char *action, struct error *err)
{
    void *memory = NULL;
    if (!cuda_check(cudaMalloc(&memory, bytes), action, err))
        return false;
    memcpy(pointer_to_set, &memory, sizeof memory);
    return true;
}

void device_free(const void *memory)
{
    if (memory)
        cudaFree((void *)memory);
}

bool pinned_allocate(struct pinned *pinned, size_t bytes, const char *action, struct error *err)
{
    void *host = NULL, *device = NULL;
    if (!cuda_check(cudaHostAlloc(&host, bytes, cudaHostAllocMapped), action, err))
        return false;
    pinned->host = host;
    if (!cuda_check(cudaHostGetDevicePointer(&device, host, 0), action, err))
        return false;
    pinned->device = device;
    return true;
}

void pinned_free(struct pinned *pinned)
{
    if (pinned->host)
        cudaFreeHost(pinned->host);
    *pinned = (struct pinned){0};
}

bool device_launch(cudaStream_t stream, const void *kernel, uint32_t blocks, uint32_t frames,
                   const struct kernel_job *job, struct error *err)
{
    void *arguments[] = {(void *)job};
    return cuda_check(cudaLaunchKernel(kernel, (dim3){blocks, frames, 1},
                                       (dim3){BLOCK_THREADS, 1, 1}, arguments, 0, stream),
                      "launch a kernel", err);
}

bool device_wait(const struct device *device, struct error *err)
{
    /* Every stream even after a failure, since the caller goes on to free what they use. */
    cudaError_t first = cudaSuccess;
    for (size_t i = 0; i < COUNT_OF(device->streams) && device->streams[i]; i++) {
        cudaError_t status = cudaStreamSynchronize(device->streams[i]);
        first = first == cudaSuccess ? status : first;
    }
    return cuda_check(first, "run a kernel", err);
}

bool device_wait_for(const struct device *device, size_t stream, struct error *err)
{
    return cuda_check(cudaStreamSynchronize(device->streams[stream]), "load a plan", err);
}

bool device_upload(const struct device *device, void *to, const void *pinned, size_t bytes,
                   const char *action, struct error *err)
{
    cudaStream_t stream = device->streams[SETUP_STREAM];
    return cuda_check(cudaMemcpyAsync(to, pinned, bytes, cudaMemcpyHostToDevice, stream), action,
                      err) &&
           device_wait_for(device, SETUP_STREAM, err);
}

static bool describe(struct device *device, struct error *err)
{
    struct cudaDeviceProp properties; /* For the name only: other members come and go. */
    int major = 0, minor = 0;
    const char *action = "query the GPU";
    if (!cuda_check(cudaGetDeviceProperties(&properties, 0), action, err) ||
        !cuda_check(cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, 0), action,
                    err) ||
        !cuda_check(cudaDeviceGetAttribute(&minor, cudaDevAttrComputeCapabilityMinor, 0), action,
                    err) ||
        !cuda_check(cudaDeviceGetAttribute(&device->copy_engines, cudaDevAttrAsyncEngineCount, 0),
                    action, err) ||
        !cuda_check(cudaDeviceGetAttribute(&device->is_integrated, cudaDevAttrIntegrated, 0),
                    action, err))
        return false;
    snprintf(device->name, sizeof device->name, "%.64s, sm_%d%d", properties.name, major, minor);
    return true;
}

static bool create_streams(struct device *device, struct error *err)
{
    int least_urgent = 0, most_urgent = 0;
    if (!cuda_check(cudaDeviceGetStreamPriorityRange(&least_urgent, &most_urgent),
                    "query stream priorities", err))
        return false;

    for (size_t i = 0; i < STREAM_COUNT; i++) {
        /* A finished batch's publish kernel should overtake the next batch's blocks. */
        int priority = i == BACKEND_DOWNLOAD ? most_urgent : least_urgent;
        if (!cuda_check(
                cudaStreamCreateWithPriority(&device->streams[i], cudaStreamNonBlocking, priority),
                "create a stream", err))
            return false;
    }
    return true;
}

static bool find_gpu(struct error *err)
{
    int count = 0, driver = 0;
    cudaError_t status = cudaGetDeviceCount(&count);
    if (cuda_check(status, "find a GPU", err))
        return true;
    if (status != cudaErrorInsufficientDriver || cudaDriverGetVersion(&driver) != cudaSuccess)
        return error_add_context(err, "the NVIDIA driver is there (is this user in group video?)");
    return error_add_context(err,
                             "this build needs a driver for CUDA %d, and the one here is for "
                             "%d.%d; update it, or build with an older nvcc",
                             CUDART_VERSION / 1000, driver / 1000, driver % 1000 / 10);
}

/* Left to itself, the runtime spins or sleeps in a wait depending on the power profile. Before
 * CUDA 11 only the first call in a process is accepted, and its flags then stay. */
static bool choose_flags(struct error *err)
{
    cudaError_t status = cudaSetDeviceFlags(cudaDeviceScheduleBlockingSync | cudaDeviceMapHost);
    return status == cudaErrorSetOnActiveProcess || cuda_check(status, "set up the GPU", err);
}

bool device_open(struct device *device, struct error *err)
{
    if (!cuda_is_expected())
        return error_set(err, "no NVIDIA driver is installed");

    if (!find_gpu(err) || !choose_flags(err) || !describe(device, err) ||
        !create_streams(device, err))
        return false;

    /* A GPU can be listed and yet be unusable, or have no code in this build. */
    if (!device_launch(device->streams[BACKEND_DOWNLOAD], publish_kernel(), 1, 1,
                       &(struct kernel_job){0}, err) ||
        !device_wait(device, err))
        return error_add_context(err, "%s", device->name);
    return true;
}

void device_close(struct device *device)
{
    for (size_t i = 0; i < COUNT_OF(device->streams); i++) {
        if (device->streams[i])
            cudaStreamDestroy(device->streams[i]);
    }
}
