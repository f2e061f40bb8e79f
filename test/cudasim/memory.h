/* Device and pinned memory.
 *
 * A device address is in a mapping that cannot be read, so the host faults if it follows one. The
 * bytes live in the heap, where the sanitizers watch them, and copies and kernel arguments are
 * translated. Pinned memory is such heap memory, with a device address of its own. */
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace cudasim
{

struct Allocation {
    uint8_t *device, *bytes;
    size_t size;
    bool is_pinned, is_mapped;
};

class Memory
{
  public:
    /* nullptr when the machine has no more. */
    const Allocation *allocate(size_t size, bool is_pinned, bool is_mapped);
    void release(const Allocation *allocation);

    /* The allocation in which an address lies, or nullptr. */
    const Allocation *at_device(const void *address) const;
    const Allocation *at_pinned(const void *address) const;

    size_t count() const
    {
        return allocations.size();
    }

  private:
    std::vector<Allocation> allocations;
};

inline bool lies_in(const void *address, const void *start, size_t size)
{
    return reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(start) < size;
}

} // namespace cudasim
