#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/io.h"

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

int file_replace(const char *path, const char *text, mode_t mode)
{
    char fresh[PATH_MAX + 8];
    snprintf(fresh, sizeof fresh, "%s.new", path);
    unlink(fresh); /* A crash may have left one, with any mode. */
    int fd = open(fresh, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (fd < 0)
        return errno;

    size_t written;
    int failure = io_write_all(fd, &(struct iovec){(char *)text, strlen(text)}, 1, &written);
    if (!failure && (fsync(fd) != 0 || rename(fresh, path) != 0))
        failure = errno;
    close(fd);
    if (failure)
        unlink(fresh);
    else
        sync_folder_of(path);
    return failure;
}

int file_remove(const char *path)
{
    if (unlink(path) != 0)
        return errno == ENOENT ? 0 : errno;
    sync_folder_of(path);
    return 0;
}
