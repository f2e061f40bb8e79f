#include "pipeline/clip_file.h"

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
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/io.h"
#include "base/log.h"

/* The folder is locked meanwhile, so one name serves, and what a crash left is used again. */
static const char unfinished[] = ".clip.part";

static void name_clip(const struct clip *clip, char name[NAME_MAX + 1])
{
    struct tm when;
    gmtime_r(&(time_t){clip->unix_ns / NS_PER_S}, &when);
    size_t length = strftime(name, NAME_MAX, "%Y%m%dT%H%M%S", &when);
    snprintf(name + length, NAME_MAX + 1 - length, ".%06dZ-%s-%" PRIu64 ".y4m",
             (int)(clip->unix_ns % NS_PER_S / NS_PER_US), clip->reel->order.rule, clip->seq);
}

static int is_clip(const struct dirent *entry)
{
    return fnmatch("[0-9]???????T??????.??????Z-*-+([0-9]).y4m", entry->d_name, FNM_EXTMATCH) == 0;
}

/* Keeps the newest clips that fit in `room`. Their names start with their time. */
static int make_room(int folder, const char *path, uint64_t room)
{
    struct dirent **entries;
    int count = scandirat(folder, ".", &entries, is_clip, alphasort), failure = 0;
    if (count < 0)
        return errno;
    for (uint64_t bytes = 0; count > 0; free(entries[--count])) {
        const char *name = entries[count - 1]->d_name;
        struct stat status;
        if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) != 0 || !S_ISREG(status.st_mode) ||
            (bytes += (uint64_t)status.st_size) <= room)
            continue;
        if (unlinkat(folder, name, 0) == 0)
            log_info("deleted %s/%s, to keep within clip_quota_mb", path, name);
        else if (errno != ENOENT)
            failure = errno;
    }
    free(entries);
    return failure;
}

static int write_frames(const struct clip *clip, int fd)
{
    const struct reel *reel = clip->reel;
    const struct film *film = &reel->order.film;
    char header[Y4M_HEADER_BYTES + 1];
    size_t length = y4m_write_header(film, reel->seqs[clip->position % reel->capacity], header);
    size_t written;
    int failure = io_write_all(fd, &(struct iovec){header, length}, 1, &written);
    for (uint32_t i = 0; !failure && i < clip->frame_count; i++) {
        struct iovec parts[] = {{Y4M_FRAME_LINE, strlen(Y4M_FRAME_LINE)},
                                {reel_frame(reel, clip->position + i), y4m_frame_bytes(film)}};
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
    const struct reel_order *order = &clip->reel->order;
    int lock = openat(folder, ".clip.lock", O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);
    if (lock < 0)
        return errno;
    flock(lock, LOCK_EX); /* Where a file system has no locks, a folder cannot be shared. */
    unlinkat(folder, unfinished, 0);
    int failure = make_room(folder, order->folder,
                            order->quota_bytes - y4m_clip_bytes(&order->film, clip->frame_count));
    if (!failure)
        failure = write_file(clip, folder, name);
    close(lock);
    return failure;
}

bool clip_file_save(const struct clip *clip, char name[NAME_MAX + 1], struct error *err)
{
    const char *path = clip->reel->order.folder;
    name_clip(clip, name);
    int failure = file_make_folder(path);
    int folder = failure ? -1 : open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder >= 0) {
        failure = save_under_lock(clip, folder, name);
        close(folder);
    } else if (!failure) {
        failure = errno;
    }
    return !failure || error_set_errno(err, failure, "cannot write to %s", path);
}
