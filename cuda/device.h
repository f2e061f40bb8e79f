/* The GPU, its streams and its memory. Host code keeps to the CUDA 10.2 runtime API. */
#pragma once

#include <cuda_runtime_api.h>

#include "roi/backend.h"

/* Each stage has a stream. One more is kept free of work, for cuda/event_clock.h. Plans are
 * uploaded on another, so that preparing one does not wait for the batches in flight. Host
 * functions have one too, since each holds up its stream for about 100 us. */
enum { IDLE_STREAM = BACKEND_STAGE_COUNT, CALLBACK_STREAM, SETUP_STREAM, STREAM_COUNT };

struct device {
    char name[96];
    int copy_engines;
    int is_integrated;                  /* Its memory is the host's, as on a Jetson. */
    cudaStream_t streams[STREAM_COUNT]; /* All non-blocking. */
};

/* Page-locked host memory, and its address as kernels see it. */
struct pinned {
    uint8_t *host, *device;
};

/* True for cudaSuccess. Otherwise the error reads "CUDA cannot ACTION: reason". */
MUST_USE bool cuda_check(cudaError_t status, const char *action, struct error *err);

/* `device` starts as all zeros. Close it whatever the result. */
MUST_USE bool device_open(struct device *device, struct error *err);
void device_close(struct device *device);

/* These block, so they are not for the thread that submits batches. `action` is as for cuda_check.
 */
MUST_USE bool device_allocate(void *pointer_to_set, size_t bytes, const char *action,
                              struct error *err);
void device_free(const void *memory); /* Accepts NULL. */
MUST_USE bool pinned_allocate(struct pinned *pinned, size_t bytes, const char *action,
                              struct error *err);
void pinned_free(struct pinned *pinned);                                   /* Accepts all zeros. */
MUST_USE bool device_wait(const struct device *device, struct error *err); /* For every stream. */
MUST_USE bool device_wait_for(const struct device *device, size_t stream, struct error *err);
MUST_USE bool device_upload(const struct device *device, void *to, const void *pinned, size_t bytes,
                            const char *action, struct error *err);

struct kernel_job;
MUST_USE bool device_launch(cudaStream_t stream, const void *kernel, uint32_t blocks,
                            uint32_t frames, const struct kernel_job *job, struct error *err);
