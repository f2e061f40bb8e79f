/* Shows a local client that a token file belongs to the server at an address.
 *
 * The server holds a read lock on one byte, whose offset encodes the address that it listens on.
 * Only a process that can read the file can hold that lock, and the lock ends with the process. So
 * a server cannot obtain another's token by naming its file, and neither can the far end of a
 * tunnel. */
#pragma once

#include <sys/socket.h>

#include "base/common.h"

/* Marks the file until `file_fd` is closed, if the listener can be reached on loopback. Where the
 * file system has no locks, the file stays unmarked. */
void listener_mark_set(int file_fd, int listener_fd);

/* Whether `server` is a loopback address, and the process that listens there has marked the file.
 */
bool listener_mark_is_set(int file_fd, const struct sockaddr *server);

bool is_loopback_address(const struct sockaddr *address);
