#include "base/memory.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/common.h"

/* Only anonymous memory counts as taken, since Linux gives up a group's cache when it must. */
static const struct group_kind {
    const char *controllers; /* As in a line of /proc/self/cgroup. */
    const char *mount, *limit_file, *taken_label;
} group_kinds[] = {
    {"::", "/sys/fs/cgroup", "/memory.max", "anon "},
    {":memory:", "/sys/fs/cgroup/memory", "/memory.limit_in_bytes", "total_rss "},
};

static FILE *open_in(const char *folder, const char *name)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s%s", folder, name);
    return fopen(path, "re");
}

/* The number after `label` at the start of a line. Leaves `value` as it is if there is none. */
static bool read_number(const char *folder, const char *name, const char *label, size_t *value)
{
    FILE *file = open_in(folder, name);
    if (!file)
        return false;
    bool is_read = false;
    for (char line[128]; !is_read && fgets(line, sizeof line, file);) {
        if (strncmp(line, label, strlen(label)) != 0)
            continue;
        char *start = line + strlen(label), *end;
        size_t number = strtoull(start, &end, 10);
        is_read = end > start;
        if (is_read)
            *value = number;
    }
    fclose(file);
    return is_read;
}

static void narrow(struct memory_room *room, size_t total, size_t taken, const char *holder)
{
    size_t left = total - MIN(taken, total);
    if (total < room->total.bytes)
        room->total = (struct memory_bound){total, holder};
    if (left < room->free.bytes)
        room->free = (struct memory_bound){left, holder};
}

/* The limits of the parent groups apply too. A container may see only the topmost group. */
static void narrow_to_group(struct memory_room *room, const char *root,
                            const struct group_kind *kind, char *group)
{
    for (char *end = group + strcspn(group, "\n"); end; end = strrchr(group, '/')) {
        *end = '\0';
        char folder[PATH_MAX];
        snprintf(folder, sizeof folder, "%s%s%s", root, kind->mount, group);
        size_t limit, taken = 0;
        if (!read_number(folder, kind->limit_file, "", &limit))
            continue;
        read_number(folder, "/memory.stat", kind->taken_label, &taken);
        narrow(room, limit, taken, "this process's control group");
    }
}

static void narrow_to_groups(struct memory_room *room, const char *root)
{
    FILE *file = open_in(root, "/proc/self/cgroup");
    if (!file)
        return;
    for (char line[PATH_MAX]; fgets(line, sizeof line, file);) {
        char *rest = line + strcspn(line, ":");
        for (size_t i = 0; i < COUNT_OF(group_kinds); i++) {
            size_t length = strlen(group_kinds[i].controllers);
            if (strncmp(rest, group_kinds[i].controllers, length) == 0)
                narrow_to_group(room, root, &group_kinds[i], rest + length);
        }
    }
    fclose(file);
}

struct memory_room memory_room_find(const char *root)
{
    size_t installed = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE);
    size_t available_kib = SIZE_MAX / KIB, mapped_kib = 0;
    read_number(root, "/proc/meminfo", "MemAvailable:", &available_kib);
    struct memory_room room = {{installed, "this machine"}, {available_kib * KIB, "this machine"}};
    narrow_to_groups(&room, root);

    struct rlimit limit;
    if (getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY) {
        read_number(root, "/proc/self/status", "VmSize:", &mapped_kib);
        narrow(&room, limit.rlim_cur, mapped_kib * KIB, "this process's address space");
    }
    return room;
}

/* Smaller allocations are not worth the cost of reading /proc. */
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

void *memory_map_lazily(size_t bytes, const char *what, struct error *err)
{
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return memory == MAP_FAILED ? refuse(bytes, what, err) : memory;
}

void memory_unmap(void *memory, size_t bytes)
{
    if (memory)
        munmap(memory, bytes);
}

uint8_t *memory_reserve_guarded(size_t bytes)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    void *memory = mmap(NULL, bytes + page, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

void memory_unmap_guarded(uint8_t *reserved, size_t bytes, size_t gone_bytes)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE), start = round_up(gone_bytes, page);
    munmap(reserved + start, round_up(bytes, page) + page - start);
}
