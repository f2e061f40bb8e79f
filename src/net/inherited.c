#include "net/inherited.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include "base/log.h"

struct inherited inherited_take(void)
{
    /* The environment stays as it is, since other threads may be reading it. */
    struct inherited inherited = {0};
    int count = sd_listen_fds_with_names(0, &inherited.names);
    if (count < 0)
        log_warning("cannot take the sockets from systemd: %s", strerror(-count));
    inherited.count = MAX(count, 0);
    return inherited;
}

int inherited_claim(struct inherited *inherited, const char *name, uint16_t port)
{
    for (int i = 0; i < inherited->count; i++) {
        int fd = SD_LISTEN_FDS_START + i;
        if (!inherited->names[i])
            continue;
        uint16_t needed_port = strcmp(inherited->names[i], name) == 0 ? 0 : port;
        if (sd_is_socket_inet(fd, AF_UNSPEC, SOCK_STREAM, 1, needed_port) > 0 &&
            fcntl(fd, F_SETFL, O_NONBLOCK) == 0) {
            free(inherited->names[i]);
            inherited->names[i] = NULL;
            return fd;
        }
    }
    return -1;
}

void inherited_release(struct inherited *inherited, bool warns)
{
    for (int i = 0; i < inherited->count; i++) {
        if (!inherited->names[i])
            continue;
        if (warns)
            log_warning(
                "the socket '%s' from systemd is not used: it must listen on TCP, and have a "
                "tcp output's port, or its name as FileDescriptorName",
                inherited->names[i]);
        close(SD_LISTEN_FDS_START + i);
        free(inherited->names[i]);
    }
    free(inherited->names);
    *inherited = (struct inherited){0};
}
