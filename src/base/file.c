#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <poll.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

int io_write_all(int fd, struct iovec *parts, size_t count, size_t *written)
{
    *written = 0;
    while (count > 0) {
        ssize_t result = writev(fd, parts, (int)count);
        if (result < 0) {
            if (errno == EAGAIN)
                poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1);
            else if (errno != EINTR)
                return errno;
            continue;
        }

        size_t done = (size_t)result;
        *written += done;
        for (; count > 0 && done >= parts->iov_len; parts++, count--)
            done -= parts->iov_len;
        if (count > 0) {
            parts->iov_base = (char *)parts->iov_base + done;
            parts->iov_len -= done;
        }
    }
    return 0;
}

int file_make_folder(const char *path)
{
    char part[PATH_MAX];
    for (size_t length = 1; length <= strlen(path); length++) {
        if (path[length] != '/' && path[length] != '\0')
            continue;
        snprintf(part, sizeof part, "%.*s", (int)length, path);
        if (access(part, F_OK) != 0 && mkdir(part, 0755) != 0 && errno != EEXIST)
            return errno;
    }
    return 0;
}

int file_check_folder(const char *path)
{
    char copy[PATH_MAX], *folder = copy;
    snprintf(copy, sizeof copy, "%s", path);
    struct stat status;
    while (stat(folder, &status) != 0) {
        if (errno != ENOENT || strcmp(folder, ".") == 0)
            return errno;
        folder = dirname(folder);
    }
    if (!S_ISDIR(status.st_mode))
        return ENOTDIR;
    return access(folder, W_OK | X_OK) == 0 ? 0 : errno;
}

/* The change has been made by now, so a file system that cannot do this is no failure. */
static void sync_folder_of(const char *path)
{
    char copy[PATH_MAX];
    snprintf(copy, sizeof copy, "%s", path);
    int fd = open(dirname(copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return;
    fsync(fd);
    close(fd);
}

struct staged_path file_staged_path(const char *path)
{
    struct staged_path staged;
    snprintf(staged.text, sizeof staged.text, "%s.new", path);
    return staged;
}

int file_stage(const char *path, const void *bytes, size_t size, mode_t mode)
{
    struct staged_path staged = file_staged_path(path);
    unlink(staged.text); /* A crash may have left one, with any mode. */
    int fd = open(staged.text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (fd < 0)
        return errno;

    size_t written;
    int failure = io_write_all(fd, &(struct iovec){(void *)bytes, size}, 1, &written);
    if (!failure && fsync(fd) != 0)
        failure = errno;
    close(fd);
    if (failure)
        unlink(staged.text);
    return failure;
}

int file_commit(const char *path)
{
    struct staged_path staged = file_staged_path(path);
    int failure = rename(staged.text, path) == 0 ? 0 : errno;
    if (failure)
        unlink(staged.text);
    else
        sync_folder_of(path);
    return failure;
}

int file_replace(const char *path, const char *text, mode_t mode)
{
    int failure = file_stage(path, text, strlen(text), mode);
    return failure ? failure : file_commit(path);
}

int file_remove(const char *path)
{
    if (unlink(path) != 0)
        return errno == ENOENT ? 0 : errno;
    sync_folder_of(path);
    return 0;
}

/* Some file systems enforce locks, so the locked bytes are past any file's end. A read lock would
 * need the right to read. So writers who share a file lock one byte each, and others lock all. */
enum { LOCK_BYTES = 256 };

static struct flock lock_of(short type, int first, int count)
{
    return (struct flock){
        .l_type = type, .l_start = INT64_MAX - LOCK_BYTES + first, .l_len = count};
}

bool file_lock(int fd, bool is_exclusive)
{
    int count = is_exclusive ? LOCK_BYTES : 1;
    for (int first = 0; first < LOCK_BYTES; first += count) {
        struct flock lock = lock_of(F_WRLCK, first, count);
        if (fcntl(fd, F_OFD_SETLK, &lock) == 0 || (errno != EAGAIN && errno != EACCES))
            return true;
    }
    return false;
}

void file_unlock(int fd)
{
    struct flock lock = lock_of(F_UNLCK, 0, LOCK_BYTES);
    fcntl(fd, F_OFD_SETLK, &lock);
}

bool file_is_locked_by_another(int fd)
{
    struct flock lock = lock_of(F_WRLCK, 0, LOCK_BYTES);
    return fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

/* The device and inode of the file; or those of its folder, and its name; or else just its path. */
struct path_identity path_identify(const char *path)
{
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s", path);
    const char *slash = strrchr(path, '/');

    struct path_identity identity;
    struct stat status;
    bool exists = stat(path, &status) == 0;
    if (!exists && stat(dirname(folder), &status) != 0)
        snprintf(identity.text, sizeof identity.text, "?%s", path);
    else
        snprintf(identity.text, sizeof identity.text, "%jx %jx %s", (uintmax_t)status.st_dev,
                 (uintmax_t)status.st_ino,
                 exists  ? ""
                 : slash ? slash + 1
                         : path);
    return identity;
}

bool path_is_same(const char *first, const char *second)
{
    return strcmp(first, second) == 0 ||
           strcmp(path_identify(first).text, path_identify(second).text) == 0;
}
