#include "test/cudasim/memory.h"

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <sys/mman.h>

#include "test/cudasim/pinned_reads.h"
#include "test/cudasim/support.h"

namespace cudasim
{

static const Memory *watched;
static struct sigaction next_handler;

static void on_fault(int number, siginfo_t *info, void *context)
{
    (void)context;
    if (watched->at_device(info->si_addr))
        breach("host access to device memory at %p", info->si_addr);
    sigaction(number, &next_handler, nullptr); /* The access is retried, and faults again. */
}

const Allocation *Memory::allocate(size_t size, bool is_pinned, bool is_mapped)
{
    if (!watched) {
        watched = this;
        struct sigaction action = {};
        action.sa_sigaction = on_fault;
        action.sa_flags = SA_SIGINFO;
        sigaction(SIGSEGV, &action, &next_handler);
    }

    void *bytes = nullptr;
    void *device = mmap(nullptr, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (device == MAP_FAILED)
        return nullptr;
    if (posix_memalign(&bytes, 256, size) != 0) {
        munmap(device, size);
        return nullptr;
    }
    /* CUDA clears neither kind. Poisoning all of a large ring would only cost time. */
    memset(bytes, 0xa5, std::min(size, 8 * MIB));
    if (is_pinned)
        watch_pinned(bytes, size);
    allocations.push_back({static_cast<uint8_t *>(device), static_cast<uint8_t *>(bytes), size,
                           is_pinned, is_mapped});
    return &allocations.back();
}

void Memory::release(const Allocation *allocation)
{
    munmap(allocation->device, allocation->size);
    unwatch_pinned(allocation->bytes);
    free(allocation->bytes);
    allocations.erase(allocations.begin() + (allocation - allocations.data()));
}

const Allocation *Memory::at_device(const void *address) const
{
    for (const Allocation &allocation : allocations) {
        if (lies_in(address, allocation.device, allocation.size))
            return &allocation;
    }
    return nullptr;
}

const Allocation *Memory::at_pinned(const void *address) const
{
    for (const Allocation &allocation : allocations) {
        if (allocation.is_pinned && lies_in(address, allocation.bytes, allocation.size))
            return &allocation;
    }
    return nullptr;
}

} // namespace cudasim
