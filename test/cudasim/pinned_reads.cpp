#include "test/cudasim/pinned_reads.h"

#include <atomic>
#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <iterator>
#include <sys/prctl.h>
#include <utility>

#include "test/cudasim/cudasim.h"
#include "test/cudasim/memory.h"
#include "test/cudasim/support.h"

namespace cudasim
{
namespace
{

/* Looked at for every load, so without the runtime's lock. A free entry has no bytes. */
struct Range {
    std::atomic<const void *> start;
    std::atomic<size_t> bytes;
} ranges[64];
std::atomic<size_t> range_count;
std::atomic<uint64_t> read_count, read_bytes;

thread_local cudasim_reads allowed = CUDASIM_NO_READS;

void note_pinned_read(size_t bytes)
{
    static thread_local char name[16];
    if (!name[0])
        prctl(PR_GET_NAME, name);
    Hidden hidden;
    if (strcmp(name, "capture") != 0 && strcmp(name, "process") != 0)
        return;
    if (!getenv("CUDASIM_COUNT_PINNED_READS"))
        breach("the %s thread reads %zu bytes of pinned memory", name, bytes);
    read_count++;
    read_bytes += bytes;
}

void note_read(const void *address, size_t bytes, cudasim_reads needed)
{
    for (size_t i = 0; i < range_count; i++) {
        size_t size = ranges[i].bytes;
        if (lies_in(address, ranges[i].start, size) && bytes > 0 && allowed < needed)
            note_pinned_read(bytes);
    }
}

} // namespace

void watch_pinned(const void *start, size_t bytes)
{
    size_t i = 0;
    while (i < range_count && ranges[i].bytes > 0)
        i++;
    if (i == std::size(ranges))
        breach("the stand-in follows only %zu pinned allocations", i);
    ranges[i].start = start;
    ranges[i].bytes = bytes;
    range_count += i == range_count;
}

void unwatch_pinned(const void *start)
{
    for (Range &range : ranges) {
        if (range.start == start)
            range.bytes = 0;
    }
}

void report_pinned_reads()
{
    if (read_count > 0)
        fprintf(stderr,
                "the capture and process threads read pinned memory %" PRIu64 " times, for %" PRIu64
                " bytes\n",
                read_count.load(), read_bytes.load());
}

} // namespace cudasim

cudasim_reads cudasim_allow_pinned_reads(cudasim_reads reads)
{
    return std::exchange(cudasim::allowed, reads);
}

/* TSan's functions are weak, since only one build has them. The real one is called last, so that
 * the sanitizers see the program's own place. */
extern "C" {

#define WRAP_COPY(name)                                                                            \
    void *__real_##name(void *to, const void *from, size_t bytes);                                 \
    void *__wrap_##name(void *to, const void *from, size_t bytes)                                  \
    {                                                                                              \
        cudasim::note_read(from, bytes, CUDASIM_COPIES);                                           \
        return __real_##name(to, from, bytes);                                                     \
    }

WRAP_COPY(memcpy)
WRAP_COPY(memmove)
WRAP_COPY(mempcpy)

#define WRAP_LOAD(bytes)                                                                           \
    __attribute__((weak)) void __real___tsan_read##bytes(void *address);                           \
    void __wrap___tsan_read##bytes(void *address)                                                  \
    {                                                                                              \
        cudasim::note_read(address, bytes, CUDASIM_ANY_READS);                                     \
        __real___tsan_read##bytes(address);                                                        \
    }

WRAP_LOAD(1)
WRAP_LOAD(2)
WRAP_LOAD(4)
WRAP_LOAD(8)
WRAP_LOAD(16)

__attribute__((weak)) void __real___tsan_read_range(void *address, size_t bytes);
void __wrap___tsan_read_range(void *address, size_t bytes)
{
    cudasim::note_read(address, bytes, CUDASIM_ANY_READS);
    __real___tsan_read_range(address, bytes);
}
}
