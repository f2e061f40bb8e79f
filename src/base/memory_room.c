#include "base/memory_room.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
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

/* Each group above it bounds it too. In a container, only the topmost may be in sight. */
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
