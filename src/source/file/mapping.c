#include "source/file/mapping.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"

static struct mapping *_Atomic the_mapping;
static struct sigaction earlier_action;
static size_t page_bytes;

/* Puts zeros in place of the page that cannot be read, and of all that follow it. */
static void on_bus_error(int number, siginfo_t *info, void *context)
{
    (void)context;
    struct mapping *mapping = the_mapping;
    size_t offset = (uintptr_t)info->si_addr - (uintptr_t)mapping->bytes;
    offset -= offset % page_bytes;
    if (info->si_code > 0 && offset < mapping->size) {
        size_t intact = mapping->intact_bytes;
        while (offset < intact &&
               !atomic_compare_exchange_weak(&mapping->intact_bytes, &intact, offset))
            continue;
        if (mmap(mapping->bytes + offset, mapping->size - offset, PROT_READ,
                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED)
            return;
    }
    sigaction(number, &earlier_action, NULL);
    (void)raise(number);
}

void mapping_open(struct mapping *mapping)
{
    /* Under `ulimit -v` the addresses are needed for the ring. */
    struct rlimit limit;
    struct stat status;
    if (the_mapping || getrlimit(RLIMIT_AS, &limit) != 0 || limit.rlim_cur != RLIM_INFINITY ||
        fstat(mapping->fd, &status) != 0 ||
        !(mapping->bytes = memory_reserve_guarded((size_t)status.st_size)))
        return;

    mapping->intact_bytes = mapping->size = (size_t)status.st_size;
    mapping->written = status.st_mtim;
    page_bytes = (size_t)sysconf(_SC_PAGESIZE);
    the_mapping = mapping;
    sigaction(SIGBUS, &(struct sigaction){.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO},
              &earlier_action);
    if (mmap(mapping->bytes, mapping->size, PROT_READ, MAP_SHARED | MAP_FIXED, mapping->fd, 0) ==
        MAP_FAILED)
        mapping_close(mapping);
    else if (mapping->is_read_once)
        madvise(mapping->bytes, mapping->size, MADV_SEQUENTIAL);
}

void mapping_close(struct mapping *mapping)
{
    if (!mapping->bytes)
        return;
    sigaction(SIGBUS, &earlier_action, NULL);
    the_mapping = NULL;
    memory_unmap_guarded(mapping->bytes, mapping->size, 0);
    mapping->bytes = NULL;
    mapping->intact_bytes = 0;
}

static size_t offset_of(const struct frame_ref *frame)
{
    return (size_t)(frame->planes[0].data - ((const struct mapping *)frame->owner)->bytes);
}

/* The part of the last page that is cut off reads as zeros without a signal, so ask for the size.
 */
static bool check(const struct frame_ref *frame, struct error *err)
{
    const struct mapping *mapping = frame->owner;
    size_t end = offset_of(frame) + mapping->frame_bytes;
    struct stat status;
    return (end <= mapping->intact_bytes && fstat(mapping->fd, &status) == 0 &&
            end <= (size_t)status.st_size) ||
           error_set(err, "%s was cut short, or became unreadable, while it was being measured",
                     mapping->name);
}

/* So that the resident memory does not grow with the file. The next frame shares the last page. */
static void drop_pages(const struct frame_ref *frame)
{
    const struct mapping *mapping = frame->owner;
    size_t first = offset_of(frame) / page_bytes;
    size_t end = (offset_of(frame) + mapping->frame_bytes) / page_bytes;
    madvise(mapping->bytes + first * page_bytes, (end - first) * page_bytes, MADV_DONTNEED);
}

const uint8_t *mapping_find(struct mapping *mapping, uint64_t offset, struct frame_ref *frame)
{
    struct stat status;
    if (offset + mapping->frame_bytes > mapping->intact_bytes || fstat(mapping->fd, &status) != 0 ||
        status.st_mtim.tv_sec != mapping->written.tv_sec ||
        status.st_mtim.tv_nsec != mapping->written.tv_nsec)
        return NULL;
    frame->owner = mapping;
    frame->check = check;
    frame->release = mapping->is_read_once ? drop_pages : NULL;
    return mapping->bytes + offset;
}
