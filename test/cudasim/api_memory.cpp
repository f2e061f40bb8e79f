/* The calls that allocate and copy. */
#include <cstring>

#include "test/cudasim/runtime.h"

using namespace cudasim;

static cudaError_t allocate(Call &call, void **memory, size_t bytes, bool is_pinned, bool is_mapped)
{
    const Allocation *allocation =
        call.status ? nullptr : call.runtime.memory.allocate(bytes, is_pinned, is_mapped);
    if (!allocation)
        return call.status ? call.status : cudaErrorMemoryAllocation;
    call.scheduler.counts.allocated_device_bytes += is_pinned ? 0 : bytes;
    *memory = is_pinned ? allocation->bytes : allocation->device;
    return cudaSuccess;
}

cudaError_t cudaMalloc(void **memory, size_t bytes)
{
    Call call(__func__, Conduct::SETS_UP);
    if (!call.status && bytes > call.runtime.most_device_bytes)
        return cudaErrorMemoryAllocation;
    return allocate(call, memory, bytes, false, false);
}

cudaError_t cudaHostAlloc(void **memory, size_t bytes, unsigned flags)
{
    Call call(__func__, Conduct::SETS_UP);
    return allocate(call, memory, bytes, true,
                    (flags & cudaHostAllocMapped) &&
                        (call.runtime.device_flags & cudaDeviceMapHost));
}

cudaError_t cudaHostGetDevicePointer(void **device, void *host, unsigned flags)
{
    Call call(__func__, Conduct::ASYNCHRONOUS);
    const Allocation *allocation = call.runtime.memory.at_pinned(host);
    if (call.status || !allocation || !allocation->is_mapped || flags != 0)
        return call.status ? call.status : cudaErrorInvalidValue;
    *device = allocation->device + (static_cast<uint8_t *>(host) - allocation->bytes);
    return cudaSuccess;
}

static cudaError_t release(Call &call, void *memory, bool is_pinned)
{
    const Memory &all = call.runtime.memory;
    const Allocation *allocation = is_pinned ? all.at_pinned(memory) : all.at_device(memory);
    if (!allocation || allocation->is_pinned != is_pinned ||
        memory != (is_pinned ? allocation->bytes : allocation->device))
        breach("%s is given memory that is not its own to free", call.name);
    /* The real calls happen to wait for the device, but do not promise to. */
    for (const auto &stream : call.scheduler.streams) {
        for (const auto &work : stream->queue) {
            for (const uint8_t *used : work->uses) {
                if (lies_in(used, allocation->bytes, allocation->size) &&
                    !call.scheduler.has_faulted)
                    breach("%s is called while a stream still has work that uses the memory",
                           call.name);
            }
        }
    }
    call.runtime.memory.release(allocation);
    return call.status;
}

cudaError_t cudaFree(void *memory)
{
    Call call(__func__, Conduct::TEARS_DOWN);
    return memory ? release(call, memory, false) : call.status;
}

cudaError_t cudaFreeHost(void *memory)
{
    Call call(__func__, Conduct::TEARS_DOWN);
    return memory ? release(call, memory, true) : call.status;
}

/* Where the bytes of one end of a copy really are. */
static uint8_t *locate(const Call &call, const void *address, size_t extent, bool is_on_device)
{
    const Memory &memory = call.runtime.memory;
    const Allocation *allocation =
        is_on_device ? memory.at_device(address) : memory.at_pinned(address);
    if (!allocation && (is_on_device || memory.at_device(address)))
        breach("%s is given an address on the wrong side for its direction", call.name);
    if (!allocation)
        breach("%s is given pageable memory, with which it may block", call.name);

    size_t offset = size_t(static_cast<const uint8_t *>(address) -
                           (is_on_device ? allocation->device : allocation->bytes));
    if (extent > allocation->size - offset)
        breach("%s runs past the end of an allocation", call.name);
    return allocation->bytes + offset;
}

static cudaError_t copy(Call &call, void *to, size_t to_pitch, const void *from, size_t from_pitch,
                        size_t width, size_t height, cudaMemcpyKind kind, cudaStream_t handle)
{
    Stream &stream = call.stream(handle);
    if (call.status || width == 0 || height == 0)
        return call.status;
    if (width > to_pitch || width > from_pitch)
        breach("%s is given rows wider than their pitch", call.name);

    uint8_t *out =
        locate(call, to, (height - 1) * to_pitch + width, kind != cudaMemcpyDeviceToHost);
    const uint8_t *in =
        locate(call, from, (height - 1) * from_pitch + width, kind != cudaMemcpyHostToDevice);

    Work work;
    work.kind = kind == cudaMemcpyHostToDevice   ? CUDASIM_UPLOAD
                : kind == cudaMemcpyDeviceToHost ? CUDASIM_DOWNLOAD
                                                 : CUDASIM_DEVICE_COPY;
    work.uses = {out, in};
    work.effect = [=] {
        for (size_t row = 0; row < height; row++)
            memcpy(out + row * to_pitch, in + row * from_pitch, width);
    };
    call.scheduler.counts.uploaded_bytes += work.kind == CUDASIM_UPLOAD ? width * height : 0;
    call.scheduler.queue(stream, std::move(work));
    return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream)
{
    Call call(__func__, Conduct::ASYNCHRONOUS);
    return copy(call, to, bytes, from, bytes, bytes, 1, kind, stream);
}

cudaError_t cudaMemcpy2DAsync(void *to, size_t to_pitch, const void *from, size_t from_pitch,
                              size_t width, size_t height, cudaMemcpyKind kind, cudaStream_t stream)
{
    Call call(__func__, Conduct::ASYNCHRONOUS);
    return copy(call, to, to_pitch, from, from_pitch, width, height, kind, stream);
}
