#include "base/memory.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "base/memory_room.h"

/* Below this, a look at /proc costs more than it can save. */
#define UNCHECKED_BYTES (16 * MIB)

bool memory_check(size_t bytes, const char *what, struct error *err)
{
    if (bytes <= UNCHECKED_BYTES)
        return true;

    struct memory_room room = memory_room_find("");
    if (bytes > room.total.bytes)
        return error_set_config(err, "%s would take %zu MiB, and %s has %zu MiB of memory", what,
                                bytes / MIB, room.total.holder, room.total.bytes / MIB);
    if (bytes > room.free.bytes)
        return error_set(err, "%s would take %zu MiB, and only %zu MiB of memory are free in %s",
                         what, bytes / MIB, room.free.bytes / MIB, room.free.holder);
    return true;
}

static void *refuse(size_t bytes, const char *what, struct error *err)
{
    error_set_errno(err, ENOMEM, "cannot allocate %zu bytes for %s", bytes, what);
    return NULL;
}

void *memory_new(size_t count, size_t size, const char *what, struct error *err)
{
    if (!memory_check(count * size, what, err))
        return NULL;
    void *memory = calloc(MAX(count, 1), MAX(size, 1));
    return memory ? memory : refuse(count * size, what, err);
}

void *memory_grow(void *items, size_t *capacity, size_t needed, size_t size, const char *what,
                  struct error *err)
{
    if (items && needed <= *capacity)
        return items;

    size_t count = MAX(needed, *capacity * 2 + 8);
    if (!memory_check((count - *capacity) * size, what, err))
        return NULL;
    void *moved = realloc(items, count * size);
    if (!moved)
        return refuse(count * size, what, err);
    *capacity = count;
    return moved;
}

void *memory_map(size_t bytes, const char *what, struct error *err)
{
    if (!memory_check(bytes, what, err))
        return NULL;
    uint8_t *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return refuse(bytes, what, err);

    /* An ROI's rows lie a stride apart, so small pages cost a TLB miss every other row. */
    madvise(memory, bytes, MADV_HUGEPAGE);
    for (size_t offset = 0; offset < bytes; offset += 4 * KIB)
        memory[offset] = 0;
    return memory;
}

void memory_unmap(void *memory, size_t bytes)
{
    if (memory)
        munmap(memory, bytes);
}
