#include "output/hdf5/writeback.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define STEP_BYTES (16 * MIB)

/* It waits only for the step before, so that the disk is never idle. A failure does no harm. */
static void send_to_disk(void *argument)
{
    struct writeback *writeback = argument;
    int fd = open(writeback->path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return;
    for (uint64_t at = writeback->start; at < writeback->end && !writeback->worker.should_stop;
         at += STEP_BYTES) {
        sync_file_range(fd, (off_t)at, STEP_BYTES, SYNC_FILE_RANGE_WRITE);
        if (at == 0)
            continue;
        sync_file_range(fd, (off_t)(at - STEP_BYTES), STEP_BYTES, SYNC_FILE_RANGE_WAIT_BEFORE);
        posix_fadvise(fd, (off_t)(at - STEP_BYTES), STEP_BYTES, POSIX_FADV_DONTNEED);
    }
    close(fd);
}

void writeback_follow(struct writeback *writeback, const char *path, uint64_t bytes)
{
    if (writeback->worker.is_busy && !async_worker_collect(&writeback->worker))
        return;
    if (strcmp(writeback->path, path) != 0) {
        snprintf(writeback->path, sizeof writeback->path, "%s", path);
        writeback->end = 0;
    }
    if (bytes < writeback->end + STEP_BYTES)
        return;
    writeback->start = writeback->end;
    writeback->end = bytes / STEP_BYTES * STEP_BYTES;
    async_worker_start(&writeback->worker, send_to_disk, writeback);
}
