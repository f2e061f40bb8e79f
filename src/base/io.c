#include "base/io.h"

#include <errno.h>
#include <poll.h>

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
