#include "output/file/writer.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "base/memory.h"
#include "output/file/tail.h"

static bool is_same_file(const struct stat *one, const struct stat *other)
{
    return one->st_dev == other->st_dev && one->st_ino == other->st_ino;
}

/* A record that another daemon is writing just now would look torn, so each daemon locks the file
 * while it has it open. Some file systems enforce locks, so the locked byte is past any file's end.
 */
static bool is_shared(int fd)
{
    struct flock lock = {.l_type = F_WRLCK, .l_start = INT64_MAX - 1, .l_len = 1};
    return fcntl(fd, F_OFD_SETLK, &lock) != 0 && (errno == EAGAIN || errno == EACCES);
}

static int remove_torn_record(struct file_writer *writer, int reader, off_t size)
{
    const char *name = writer->path ? writer->path : "standard output";
    struct tail tail;
    int failure = tail_examine(reader, size, &tail);
    if (failure)
        return failure;
    if (tail.torn_bytes > 0 && ftruncate(writer->fd, size - (off_t)tail.torn_bytes) != 0) {
        log_warning("%s ends in an unfinished record, which cannot be removed: %s", name,
                    strerror(errno));
    } else if (tail.torn_bytes > 0) {
        log_warning("%s ended in an unfinished record; its %zu bytes are removed", name,
                    tail.torn_bytes);
        size -= (off_t)tail.torn_bytes;
    }

    char last;
    writer->needs_line_feed = (writer->has_lines || tail.lacks_line_feed) && size > 0 &&
                              pread(reader, &last, 1, size - 1) == 1 && last != '\n';
    return 0;
}

/* Makes the end of the open file fit to append to. Returns 0 or an errno. */
static int prepare_end(struct file_writer *writer)
{
    writer->needs_line_feed = false;
    if (!S_ISREG(writer->file.st_mode) || is_shared(writer->fd) || writer->file.st_size == 0)
        return 0;
    int reader = open(writer->path ? writer->path : "/proc/self/fd/1",
                      O_RDONLY | O_NONBLOCK | O_CLOEXEC | O_NOCTTY);
    if (reader < 0) /* A file that we may only write is appended to as it is. */
        return errno == EACCES || errno == EPERM || errno == ENOENT ? 0 : errno;

    struct stat status = {0};
    int failure = fstat(reader, &status) != 0 ? errno : 0;
    if (!failure && is_same_file(&status, &writer->file))
        failure = remove_torn_record(writer, reader, status.st_size);
    close(reader);
    return failure;
}

static void close_path(struct file_writer *writer)
{
    if (writer->path && writer->fd >= 0) {
        close(writer->fd);
        writer->fd = -1;
    }
}

static int open_path(struct file_writer *writer)
{
    writer->fd = open(writer->path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOCTTY, 0666);
    struct stat status = {0};
    int failure = writer->fd < 0 || fstat(writer->fd, &status) != 0 ? errno : 0;
    if (!failure) {
        writer->is_new =
            writer->is_new || !S_ISREG(status.st_mode) || !is_same_file(&status, &writer->file);
        writer->file = status;
        failure = prepare_end(writer);
        if (!writer->is_new) /* It ends as we left it, and descriptors may have run out. */
            failure = 0;
    }
    if (failure)
        close_path(writer);
    return failure;
}

static void remove_last_bytes(int fd, size_t count)
{
    off_t end = lseek(fd, 0, SEEK_CUR) - (off_t)count;
    if (count > 0 && end >= 0 && ftruncate(fd, end) == 0)
        lseek(fd, end, SEEK_SET); /* Standard output need not be in append mode. */
}

/* Writes the next `count` parts. */
static void write_parts(int fd, struct file_job *job, size_t count)
{
    struct iovec parts[FILE_JOB_PARTS];
    memcpy(parts, job->parts + job->written_parts, count * sizeof parts[0]);
    size_t bytes;
    job->failure = io_write_all(fd, parts, count, &bytes);
    for (; count > 0 && bytes >= job->parts[job->written_parts].iov_len; count--)
        bytes -= job->parts[job->written_parts++].iov_len;
    remove_last_bytes(fd, bytes);
}

/* A pipe takes up to PIPE_BUF bytes whole or not at all, so an exit cuts no record of that size. */
static size_t parts_for_a_pipe(const struct file_job *job)
{
    size_t end = job->written_parts + 1, bytes = job->parts[job->written_parts].iov_len;
    while (end < job->part_count && (bytes += job->parts[end].iov_len) <= PIPE_BUF)
        end++;
    return end - job->written_parts;
}

static int write_whole(int fd, struct iovec part)
{
    size_t bytes;
    int failure = io_write_all(fd, &part, 1, &bytes);
    if (failure)
        remove_last_bytes(fd, bytes);
    return failure;
}

static void do_job(void *argument)
{
    struct file_writer *writer = argument;
    struct file_job *job = &writer->job;
    job->written_parts = 0;
    if (job->reopens)
        close_path(writer);
    job->failure = writer->fd < 0 ? open_path(writer) : 0;
    if (!job->failure && writer->needs_line_feed) {
        job->failure = write_whole(writer->fd, (struct iovec){"\n", 1});
        writer->needs_line_feed = job->failure != 0;
    }

    struct stat status = {0};
    fstat(writer->fd, &status);
    bool is_empty = S_ISREG(status.st_mode) && status.st_size == 0;
    if (!job->failure && job->heading.iov_len > 0 && (writer->is_new || is_empty))
        job->failure = write_whole(writer->fd, job->heading);
    writer->is_new = writer->is_new && job->failure;

    bool is_pipe = S_ISFIFO(status.st_mode);
    while (!job->failure && job->written_parts < job->part_count)
        write_parts(writer->fd, job, is_pipe ? parts_for_a_pipe(job) : job->part_count);
}

void file_writer_start(struct file_writer *writer)
{
    async_worker_start(&writer->worker, do_job, writer);
}

/* Standard output that is redirected with `>>` is prepared like any other file. */
static bool adopt_standard_output(struct file_writer *writer, struct error *err)
{
    int flags = fcntl(writer->fd, F_GETFL);
    if (flags < 0 || !(flags & O_APPEND) || fstat(writer->fd, &writer->file) != 0)
        return true;
    int failure = prepare_end(writer);
    return !failure || error_set_errno(err, failure, "cannot read the end of standard output");
}

static bool open_at_start(struct file_writer *writer, struct error *err)
{
    if (!writer->path)
        return adopt_standard_output(writer, err);
    /* Opening a FIFO waits for its reader, so that is left to the first job. */
    struct stat status;
    if (stat(writer->path, &status) == 0 && S_ISFIFO(status.st_mode))
        return true;
    int failure = open_path(writer);
    return !failure || error_set_errno(err, failure, "cannot open %s", writer->path);
}

struct file_writer *file_writer_create(const char *path, bool has_lines, struct error *err)
{
    struct file_writer *writer = memory_new(1, sizeof *writer, "a file output", err);
    if (!writer)
        return NULL;
    writer->path = strcmp(path, "-") == 0 ? NULL : path;
    writer->has_lines = has_lines;
    writer->fd = writer->path ? -1 : STDOUT_FILENO;

    if (open_at_start(writer, err) &&
        async_worker_open(&writer->worker, "file", THREAD_BACKGROUND, err))
        return writer;
    bool is_destroyed = file_writer_destroy(writer, NULL);
    (void)is_destroyed; /* There is no job yet. */
    return NULL;
}

bool file_writer_destroy(struct file_writer *writer, const void *owner)
{
    if (!writer)
        return true;
    if (async_worker_is_running(&writer->worker) || !async_worker_close(&writer->worker)) {
        writer->abandoned = owner;
        pthread_detach(writer->worker.thread.id);
        return false;
    }
    close_path(writer);
    free(writer);
    return true;
}
