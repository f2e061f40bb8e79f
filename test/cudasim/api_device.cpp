/* The calls that describe and set up the device. */
#include <cstdio>
#include <cstdlib>

#include "test/cudasim/runtime.h"

using namespace cudasim;

const char *cudaGetErrorString(cudaError_t error)
{
    switch (error) {
    case cudaErrorMemoryAllocation:
        return "out of memory";
    case cudaErrorNoDevice:
        return "no device";
    case cudaErrorNotReady:
        return "not ready";
    case cudaErrorIllegalAddress:
        return "illegal address";
    default:
        return "simulated error";
    }
}

cudaError_t cudaDriverGetVersion(int *version)
{
    const char *text = getenv("CUDASIM_DRIVER");
    *version = text ? int(strtol(text, nullptr, 10)) : CUDART_VERSION;
    return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int *count)
{
    Call call(__func__, Conduct::ASYNCHRONOUS);
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    if (call.status || (visible && !*visible))
        return call.status ? call.status : cudaErrorNoDevice;
    int driver = 0;
    cudaDriverGetVersion(&driver);
    if (driver < CUDART_VERSION)
        return cudaErrorInsufficientDriver;
    *count = 1;
    return cudaSuccess;
}

cudaError_t cudaSetDeviceFlags(unsigned flags)
{
    Call call(__func__, Conduct::ASYNCHRONOUS);
    if (call.status || call.runtime.has_context)
        return call.status ? call.status : cudaErrorSetOnActiveProcess;
    call.runtime.device_flags = flags;
    return cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp *properties, int device)
{
    Call call(__func__, Conduct::BLOCKS);
    if (call.status || device != 0)
        return call.status ? call.status : cudaErrorInvalidValue;
    snprintf(properties->name, sizeof properties->name, "%s", call.scheduler.profile->name);
    return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int *value, cudaDeviceAttr attribute, int device)
{
    Call call(__func__, Conduct::ASYNCHRONOUS);
    if (call.status || device != 0)
        return call.status ? call.status : cudaErrorInvalidValue;
    const Profile &profile = *call.scheduler.profile;
    *value = attribute == cudaDevAttrAsyncEngineCount         ? profile.copy_engines
             : attribute == cudaDevAttrIntegrated             ? profile.is_integrated
             : attribute == cudaDevAttrComputeCapabilityMajor ? profile.major
                                                              : profile.minor;
    return cudaSuccess;
}

cudaError_t cudaDeviceGetStreamPriorityRange(int *least, int *greatest)
{
    Call call(__func__, Conduct::ASYNCHRONOUS);
    if (call.status)
        return call.status;
    *least = 0;
    *greatest = call.scheduler.profile->most_urgent_priority;
    return cudaSuccess;
}

cudaError_t cudaDeviceSynchronize()
{
    Call call(__func__, Conduct::BLOCKS);
    return call.status ? call.status : call.drain(nullptr);
}
