/* The camera's ioctls, and the calls that make or use a socket or another descriptor. Each fails
 * as the kernel can make it fail. */
#include <dirent.h>
#include <fcntl.h>
#include <libv4l2.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/timerfd.h>
#include <sys/uio.h>
#include <unistd.h>

#include "test/faults/injector/injector.h"

/* NOLINTBEGIN(readability-inconsistent-*,bugprone-macro-parentheses): the C library's names. */
#define FALLIBLE(type, name, errnum, parameters, arguments)                                        \
    type name parameters                                                                           \
    {                                                                                              \
        return strikes(KIND_DESCRIPTOR, #name, errnum) ? -1 : REAL(name) arguments;                \
    }

/* clang-format off */
FALLIBLE(int, socket, EMFILE, (int family, int type, int protocol), (family, type, protocol))
FALLIBLE(int, bind, ENOBUFS, (int fd, __CONST_SOCKADDR_ARG to, socklen_t size), (fd, to, size))
FALLIBLE(int, connect, ENOBUFS, (int fd, __CONST_SOCKADDR_ARG to, socklen_t size), (fd, to, size))
FALLIBLE(int, listen, ENOBUFS, (int fd, int backlog), (fd, backlog))
FALLIBLE(int, accept4, EMFILE, (int fd, __SOCKADDR_ARG peer, socklen_t *size, int flags),
         (fd, peer, size, flags))
FALLIBLE(int, setsockopt, ENOBUFS, (int fd, int level, int name, const void *value, socklen_t size),
         (fd, level, name, value, size))
FALLIBLE(int, socketpair, EMFILE, (int family, int type, int protocol, int fds[2]),
         (family, type, protocol, fds))
FALLIBLE(ssize_t, sendmsg, ENOBUFS, (int fd, const struct msghdr *header, int flags),
         (fd, header, flags))
FALLIBLE(int, sendmmsg, ENOBUFS, (int fd, struct mmsghdr *headers, unsigned count, int flags),
         (fd, headers, count, flags))
FALLIBLE(int, eventfd, EMFILE, (unsigned count, int flags), (count, flags))
FALLIBLE(int, pipe2, EMFILE, (int fds[2], int flags), (fds, flags))
FALLIBLE(int, timerfd_create, EMFILE, (int clock, int flags), (clock, flags))
FALLIBLE(int, epoll_create1, EMFILE, (int flags), (flags))
FALLIBLE(int, flock, ENOLCK, (int fd, int operation), (fd, operation))
FALLIBLE(int, mkdir, ENOSPC, (const char *path, mode_t mode), (path, mode))
FALLIBLE(int, rename, ENOSPC, (const char *from, const char *to), (from, to))
FALLIBLE(int, renameat, ENOSPC, (int folder, const char *from, int other, const char *to),
         (folder, from, other, to))
FALLIBLE(ssize_t, pread, EIO, (int fd, void *bytes, size_t count, off_t at), (fd, bytes, count, at))
FALLIBLE(int, scandir, EMFILE,
         (const char *path, struct dirent ***entries, int (*keeps)(const struct dirent *),
          int (*compare)(const struct dirent **, const struct dirent **)),
         (path, entries, keeps, compare))
FALLIBLE(int, scandirat, EMFILE,
         (int folder, const char *path, struct dirent ***entries,
          int (*keeps)(const struct dirent *),
          int (*compare)(const struct dirent **, const struct dirent **)),
         (folder, path, entries, keeps, compare))
/* clang-format on */

/* Only adding takes memory. */
int epoll_ctl(int set, int operation, int fd, struct epoll_event *event)
{
    return operation == EPOLL_CTL_ADD && strikes(KIND_DESCRIPTOR, "epoll_ctl", ENOMEM)
               ? -1
               : REAL(epoll_ctl)(set, operation, fd, event);
}

/* The test follows the log. */
ssize_t writev(int fd, const struct iovec *parts, int count)
{
    return fd != STDERR_FILENO && strikes(KIND_DESCRIPTOR, "writev", ENOSPC)
               ? -1
               : REAL(writev)(fd, parts, count);
}

/* No trial outlives the machine, and waiting for the disk would take most of its time. */
int fsync(int fd)
{
    (void)fd;
    return strikes(KIND_DESCRIPTOR, "fsync", EIO) ? -1 : 0;
}

#define LAST_ARGUMENT(type, before)                                                                \
    ({                                                                                             \
        va_list arguments;                                                                         \
        va_start(arguments, before);                                                               \
        type last = va_arg(arguments, type);                                                       \
        va_end(arguments);                                                                         \
        last;                                                                                      \
    })

int open(const char *path, int flags, ...)
{
    mode_t mode = flags & O_CREAT ? LAST_ARGUMENT(mode_t, flags) : 0;
    int fd = strikes(KIND_DESCRIPTOR, "open", EMFILE) ? -1 : REAL(open)(path, flags, mode);
    return is_to_leak() ? dup(fd) : fd;
}

int openat(int folder, const char *path, int flags, ...)
{
    mode_t mode = flags & O_CREAT ? LAST_ARGUMENT(mode_t, flags) : 0;
    return strikes(KIND_DESCRIPTOR, "openat", EMFILE) ? -1
                                                      : REAL(openat)(folder, path, flags, mode);
}

FILE *fopen(const char *path, const char *mode)
{
    return strikes(KIND_DESCRIPTOR, "fopen", EMFILE) ? NULL : REAL(fopen)(path, mode);
}

int v4l2_fd_open(int fd, int flags)
{
    if (strikes(KIND_IOCTL, "v4l2_fd_open", EIO))
        return -1;
    exemption++;
    int result = REAL(v4l2_fd_open)(fd, flags);
    exemption--;
    return result;
}

int v4l2_ioctl(int fd, unsigned long request, ...)
{
    void *argument = LAST_ARGUMENT(void *, request);
    if (strikes(KIND_IOCTL, "ioctl", EIO))
        return -1;
    exemption++;
    int result = REAL(v4l2_ioctl)(fd, request, argument);
    exemption--;
    return result;
}
/* NOLINTEND(readability-inconsistent-*,bugprone-macro-parentheses) */
