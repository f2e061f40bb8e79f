#include "alarm/clip_file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"

/* The folder is locked meanwhile, so one name serves, and what a crash left is used again. */
static const char unfinished[] = ".clip.part";

/* Clips leave this much of a disk to the results, or a quarter of a small one. */
#define RESERVE_BYTES (512 * MIB)

static size_t write_time(int64_t unix_ns, char name[NAME_MAX + 1])
{
    struct tm when;
    gmtime_r(&(time_t){unix_ns / NS_PER_S}, &when);
    size_t length = strftime(name, NAME_MAX, "%Y%m%dT%H%M%S", &when);
    return length + (size_t)snprintf(name + length, NAME_MAX + 1 - length, ".%06dZ",
                                     (int)(unix_ns % NS_PER_S / NS_PER_US));
}

static int is_clip(const struct dirent *entry)
{
    return fnmatch("[0-9]???????T??????.??????Z-*-+([0-9]).y4m", entry->d_name, FNM_EXTMATCH) == 0;
}

/* Names start with their time. One that lies ahead is from before the clock was set back. */
static int compare_ages(const void *first, const void *second, void *now)
{
    const char *a = (*(struct dirent *const *)first)->d_name;
    const char *b = (*(struct dirent *const *)second)->d_name;
    int ahead = (strcmp(b, now) > 0) - (strcmp(a, now) > 0);
    return ahead ? ahead : strcmp(a, b);
}

static uint64_t size_of(int folder, const char *name)
{
    struct stat status;
    bool is_file =
        fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) == 0 && S_ISREG(status.st_mode);
    return is_file ? (uint64_t)status.st_size : 0;
}

static bool has_space(int folder, uint64_t bytes, uint64_t freed)
{
    struct statvfs disk;
    return fstatvfs(folder, &disk) != 0 || disk.f_blocks == 0 ||
           disk.f_bavail * disk.f_frsize + freed >=
               bytes + MIN(RESERVE_BYTES, disk.f_blocks * disk.f_frsize / 4);
}

/* Deletes the oldest clips as far as the quota needs it, unless that would be in vain. */
static int make_room(int folder, const struct clip_spec *spec, uint64_t bytes)
{
    struct dirent **entries;
    int found = scandirat(folder, ".", &entries, is_clip, NULL);
    if (found < 0)
        return errno;
    char now[NAME_MAX + 1];
    write_time(clock_to_unix_ns(clock_now_ns()) + NS_PER_S, now);
    size_t count = (size_t)found, doomed = count;
    if (count > 0)
        qsort_r(entries, count, sizeof(struct dirent *), compare_ages, now);

    uint64_t kept = bytes, freed = 0;
    while (doomed > 0 &&
           (kept += size_of(folder, entries[doomed - 1]->d_name)) <= spec->quota_bytes)
        doomed--;
    for (size_t i = 0; i < doomed; i++)
        freed += size_of(folder, entries[i]->d_name);

    int failure = has_space(folder, bytes, freed) ? 0 : ENOSPC;
    for (size_t i = 0; !failure && i < doomed; i++) {
        if (unlinkat(folder, entries[i]->d_name, 0) == 0)
            log_info("deleted %s/%s, to keep within clip_quota_mb", spec->folder,
                     entries[i]->d_name);
        else if (errno != ENOENT && errno != EISDIR)
            failure = errno;
    }
    while (count > 0)
        free(entries[--count]);
    free(entries);
    return failure;
}

static int write_frames(const struct clip *clip, int fd)
{
    const struct clip_buffer *buffer = clip->buffer;
    const struct clip_format *format = &buffer->spec.format;
    char header[Y4M_HEADER_BYTES + 1];
    size_t length =
        y4m_write_header(format, buffer->seqs[clip->position % buffer->capacity], header);
    size_t written;
    int failure = io_write_all(fd, &(struct iovec){header, length}, 1, &written);
    for (uint32_t i = 0; !failure && i < clip->frame_count; i++) {
        struct iovec parts[] = {
            {Y4M_FRAME_LINE, strlen(Y4M_FRAME_LINE)},
            {clip_buffer_frame(buffer, clip->position + i), y4m_frame_bytes(format)}};
        failure = io_write_all(fd, parts, COUNT_OF(parts), &written);
    }
    return failure;
}

static int write_file(const struct clip *clip, int folder, const char *name)
{
    int fd = openat(folder, unfinished, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (fd < 0)
        return errno;
    int failure = write_frames(clip, fd);
    if (!failure && (fsync(fd) != 0 || renameat(folder, unfinished, folder, name) != 0))
        failure = errno;
    posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED); /* A small board has better uses for memory. */
    close(fd);
    if (failure)
        unlinkat(folder, unfinished, 0);
    else
        fsync(folder);
    return failure;
}

/* On a file of its own, since another daemon may hold a lock on the folder as its state_dir. */
static int save_under_lock(const struct clip *clip, int folder, const char *name)
{
    const struct clip_spec *spec = &clip->buffer->spec;
    int lock = openat(folder, ".clip.lock", O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);
    if (lock < 0)
        return errno;
    flock(lock, LOCK_EX); /* Where a file system has no locks, a folder cannot be shared. */
    unlinkat(folder, unfinished, 0);
    int failure = make_room(folder, spec, y4m_clip_bytes(&spec->format, clip->frame_count));
    if (!failure)
        failure = write_file(clip, folder, name);
    close(lock);
    return failure;
}

bool clip_file_save(const struct clip *clip, char name[NAME_MAX + 1], struct error *err)
{
    const char *path = clip->buffer->spec.folder;
    size_t length = write_time(clip->unix_ns, name);
    snprintf(name + length, NAME_MAX + 1 - length, "-%s-%" PRIu64 ".y4m", clip->buffer->spec.rule,
             clip->seq);
    int failure = file_make_folder(path);
    int folder = failure ? -1 : open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder >= 0) {
        failure = save_under_lock(clip, folder, name);
        close(folder);
    } else if (!failure) {
        failure = errno;
    }
    if (failure == ENOSPC)
        return error_set(err, "the disk of %s is full, or as full as clips may make it", path);
    return !failure || error_set_errno(err, failure, "cannot write to %s", path);
}
