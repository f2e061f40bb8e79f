#include "base/dated_files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"

#define TIME_SHAPE "00000000T000000.000000Z"

/* `spares_disk` leaves this much of a disk to others, or a quarter of a small one. */
#define RESERVE_BYTES (512 * MIB)

struct dated_name dated_name(int64_t unix_ns)
{
    struct dated_name name;
    struct tm when;
    gmtime_r(&(time_t){unix_ns / NS_PER_S}, &when);
    size_t length = strftime(name.text, sizeof name.text, "%Y%m%dT%H%M%S", &when);
    snprintf(name.text + length, sizeof name.text - length, ".%06dZ",
             (int)(unix_ns % NS_PER_S / NS_PER_US));
    return name;
}

static bool is_member(const struct dated_files *files, const char *name)
{
    if (strncmp(name, files->prefix, strlen(files->prefix)) != 0 ||
        (files->open_name && strcmp(name, files->open_name) == 0))
        return false;
    name += strlen(files->prefix);
    for (const char *shape = TIME_SHAPE; *shape; shape++, name++) {
        if (*shape == '0' ? *name < '0' || *name > '9' : *name != *shape)
            return false;
    }
    return files->suffix_pattern ? fnmatch(files->suffix_pattern, name, FNM_EXTMATCH) == 0
                                 : strcmp(name, files->suffix) == 0;
}

/* Negative for anything but a regular file. */
static int64_t size_of(int folder, const struct dirent *entry)
{
    struct stat status;
    bool is_file = fstatat(folder, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
                   S_ISREG(status.st_mode);
    return is_file ? status.st_size : -1;
}

/* A name that lies ahead of `now` is from before the clock was set back. */
static int compare_ages(const void *first, const void *second, void *now)
{
    const char *a = (*(struct dirent *const *)first)->d_name;
    const char *b = (*(struct dirent *const *)second)->d_name;
    int ahead = (strcmp(b, now) > 0) - (strcmp(a, now) > 0);
    return ahead ? ahead : strcmp(a, b);
}

/* Keeps only the members, oldest first, and returns their number. */
static size_t sort_members(const struct dated_files *files, int folder, struct dirent **entries,
                           size_t found)
{
    size_t count = 0;
    for (size_t i = 0; i < found; i++) {
        if (is_member(files, entries[i]->d_name) && size_of(folder, entries[i]) >= 0)
            entries[count++] = entries[i];
        else
            free(entries[i]);
    }
    char now[NAME_MAX + sizeof(struct dated_name)];
    snprintf(now, sizeof now, "%s%s", files->prefix,
             dated_name(clock_to_unix_ns(clock_now_ns()) + NS_PER_S).text);
    if (count > 0)
        qsort_r(entries, count, sizeof(struct dirent *), compare_ages, now);
    return count;
}

static bool has_space(int folder, uint64_t bytes, uint64_t freed)
{
    struct statvfs disk;
    return fstatvfs(folder, &disk) != 0 || disk.f_blocks == 0 ||
           disk.f_bavail * disk.f_frsize + freed >=
               bytes + MIN(RESERVE_BYTES, disk.f_blocks * disk.f_frsize / 4);
}

static int delete_unless_open(const struct dated_files *files, int folder, const char *name)
{
    int fd = openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    bool is_open = fd >= 0 && file_is_locked_by_another(fd);
    if (fd >= 0)
        close(fd);
    if (is_open)
        return 0;
    if (unlinkat(folder, name, 0) != 0)
        return errno == ENOENT ? 0 : errno;
    log_info("deleted %s/%s, to keep within %s", files->folder, name, files->quota_key);
    return 0;
}

static int delete_oldest(const struct dated_files *files, int folder, struct dirent **entries,
                         size_t count, uint64_t bytes, uint64_t *kept_bytes)
{
    uint64_t freed = 0;
    size_t doomed = 0;
    for (size_t i = count; i > 0; i--) {
        int64_t signed_size = size_of(folder, entries[i - 1]);
        uint64_t size = (uint64_t)MAX(signed_size, 0);
        if (doomed == 0 && bytes + *kept_bytes + size > files->quota_bytes)
            doomed = i;
        *(doomed > 0 ? &freed : kept_bytes) += size;
    }
    int failure = !files->spares_disk || has_space(folder, bytes, freed) ? 0 : ENOSPC;
    for (size_t i = 0; !failure && i < doomed; i++)
        failure = delete_unless_open(files, folder, entries[i]->d_name);
    return failure;
}

int dated_files_make_room(const struct dated_files *files, uint64_t bytes, uint64_t *kept_bytes)
{
    *kept_bytes = 0;
    int folder = open(files->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return errno;
    struct dirent **entries;
    int found = scandirat(folder, ".", &entries, NULL, NULL);
    int failure = found < 0 ? errno : 0;
    if (found >= 0) {
        size_t count = sort_members(files, folder, entries, (size_t)found);
        failure = delete_oldest(files, folder, entries, count, bytes, kept_bytes);
        while (count > 0)
            free(entries[--count]);
        free(entries);
    }
    close(folder);
    return failure;
}
