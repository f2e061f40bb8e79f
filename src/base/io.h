/* Blocking writes, for the threads that are allowed to block. */
#pragma once

#include <stddef.h>
#include <sys/uio.h>

/* Writes every part, also to a descriptor that someone else made non-blocking. Changes `parts`.
 * Returns 0 or an errno; either way `written` is the number of bytes that went out. */
int io_write_all(int fd, struct iovec *parts, size_t count, size_t *written);
