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

static const char *name_of(const struct file_writer *writer)
{
    return writer->path ? writer->path : "standard output";
}

const char *file_writer_explain(int failure)
{
    return failure == EBUSY ? "another daemon is writing to it, and only JSON can share a file"
                            : strerror(failure);
}

static int lock(struct file_writer *writer)
{
    return !S_ISREG(writer->file.st_mode) ||
                   file_lock(writer->fd, writer->encoding != ENCODING_JSON)
               ? 0
               : EBUSY;
}

static int open_reader(const char *path)
{
    return open(path ? path : "/proc/self/fd/1", O_RDONLY | O_NONBLOCK | O_CLOEXEC | O_NOCTTY);
}

static bool is_standard_output_appended(void)
{
    int flags = fcntl(STDOUT_FILENO, F_GETFL);
    return flags >= 0 && (flags & O_APPEND);
}

bool file_writer_check(const char *path, enum encoding encoding, struct error *err)
{
    bool is_path = strcmp(path, "-") != 0;
    struct stat status;
    if ((is_path ? stat(path, &status) != 0
                 : !is_standard_output_appended() || fstat(STDOUT_FILENO, &status) != 0) ||
        !S_ISREG(status.st_mode))
        return true;

    const char *name = is_path ? path : "standard output";
    enum file_contents contents = CONTENTS_OTHER;
    int reader = open_reader(is_path ? path : NULL);
    if (reader < 0) /* Opening it to write will tell, if that matters. */
        return true;
    int failure = tail_identify(reader, status.st_size, &contents);
    close(reader);
    if (failure && failure != ENODATA)
        return error_set_errno(err, failure, "cannot read %s", name);
    return contents != (encoding == ENCODING_CSV ? CONTENTS_MESSAGES : CONTENTS_CSV) ||
           error_set_config(err,
                            "%s holds %s, and %s would leave it unreadable; name another file, or "
                            "move that one away",
                            name, contents == CONTENTS_CSV ? "CSV" : "JSON or binary messages",
                            contents == CONTENTS_CSV ? "another encoding" : "CSV");
}

static int remove_torn_record(struct file_writer *writer, int reader, off_t size)
{
    const char *name = name_of(writer);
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
    } else if (tail.may_be_cut) {
        log_warning("%s ended in a row without a line feed; the row is kept, but its last number "
                    "may be cut",
                    name);
    }

    char last;
    writer->needs_line_feed = (writer->encoding != ENCODING_BINARY || tail.lacks_line_feed) &&
                              size > 0 && pread(reader, &last, 1, size - 1) == 1 && last != '\n';
    return 0;
}

/* Makes the end of the open file fit to append to. Returns 0 or an errno. A record that another
 * daemon is writing just now would look torn, so a shared file is left alone. */
static int prepare_end(struct file_writer *writer)
{
    writer->needs_line_feed = false;
    if (!S_ISREG(writer->file.st_mode) || writer->file.st_size == 0 ||
        file_is_locked_by_another(writer->fd))
        return 0;
    int reader = open_reader(writer->path);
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
        writer->needs_heading = writer->needs_heading || !S_ISREG(status.st_mode) ||
                                !is_same_file(&status, &writer->file);
        writer->file = status;
        writer->end = writer->needs_heading ? 0 : writer->end;
        failure = lock(writer);
    }
    if (!failure) {
        failure = prepare_end(writer);
        if (!writer->needs_heading) /* It ends as we left it, and descriptors may have run out. */
            failure = 0;
    }
    if (failure)
        close_path(writer);
    return failure;
}

/* Only while they are still the file's last: it may have been emptied, or added to by another. */
static bool remove_last_bytes(struct file_writer *writer, size_t count)
{
    off_t end = lseek(writer->fd, 0, SEEK_CUR), start = end - (off_t)count;
    struct stat status;
    if (count == 0 || start < 0 || fstat(writer->fd, &status) != 0 || status.st_size != end ||
        ftruncate(writer->fd, start) != 0)
        return false;
    writer->end = lseek(writer->fd, start, SEEK_SET); /* Standard output may not be appending. */
    return true;
}

/* Notes where the last `count` bytes went. True if the file had shrunk before they were written. */
static bool note_end(struct file_writer *writer, size_t count)
{
    if (count == 0 || !S_ISREG(writer->file.st_mode))
        return false;
    off_t before = writer->end;
    writer->end = lseek(writer->fd, 0, SEEK_CUR);
    return writer->end - (off_t)count < before;
}

/* Writes the next `count` parts. A rotation can empty the file just before, and take the heading
 * with it. Then the parts are taken back, to be written again behind a new heading. */
static void write_parts(struct file_writer *writer, size_t count)
{
    struct file_job *job = &writer->job;
    struct iovec parts[FILE_JOB_PARTS];
    memcpy(parts, job->parts + job->written_parts, count * sizeof parts[0]);
    size_t bytes;
    job->failure = io_write_all(writer->fd, parts, count, &bytes);
    if (note_end(writer, bytes) && job->heading.iov_len > 0) {
        writer->needs_heading = true;
        if (!file_is_locked_by_another(writer->fd) && remove_last_bytes(writer, bytes))
            return;
    }
    for (; count > 0 && bytes >= job->parts[job->written_parts].iov_len; count--)
        bytes -= job->parts[job->written_parts++].iov_len;
    remove_last_bytes(writer, bytes);
}

/* A pipe takes up to PIPE_BUF bytes whole or not at all, so an exit cuts no record of that size. */
static size_t parts_for_a_pipe(const struct file_job *job)
{
    size_t end = job->written_parts + 1, bytes = job->parts[job->written_parts].iov_len;
    while (end < job->part_count && (bytes += job->parts[end].iov_len) <= PIPE_BUF)
        end++;
    return end - job->written_parts;
}

static int write_whole(struct file_writer *writer, struct iovec part)
{
    size_t bytes;
    int failure = io_write_all(writer->fd, &part, 1, &bytes);
    note_end(writer, bytes);
    if (failure)
        remove_last_bytes(writer, bytes);
    return failure;
}

static void start_next_file(struct file_writer *writer)
{
    close_path(writer);
    rotation_next(&writer->rotation);
    writer->path = writer->rotation.path;
    writer->needs_heading = true;
    writer->end = 0;
}

static void make_room(struct file_writer *writer)
{
    const struct file_job *job = &writer->job;
    uint64_t bytes = (uint64_t)writer->end + (writer->needs_heading ? job->heading.iov_len : 0);
    for (size_t i = 0; i < job->part_count; i++)
        bytes += job->parts[i].iov_len;
    rotation_make_room(&writer->rotation, bytes);
}

static void do_job(void *argument)
{
    struct file_writer *writer = argument;
    struct file_job *job = &writer->job;
    job->written_parts = 0;
    if (job->reopens)
        close_path(writer);
    if (job->starts_file)
        start_next_file(writer);
    if (writer->is_series)
        make_room(writer);
    job->failure = writer->fd < 0 ? open_path(writer) : 0;
    if (!job->failure && writer->needs_line_feed) {
        job->failure = write_whole(writer, (struct iovec){"\n", 1});
        writer->needs_line_feed = job->failure != 0;
    }

    struct stat status = {0};
    fstat(writer->fd, &status);
    if (S_ISREG(status.st_mode) && status.st_size < MAX(writer->end, 1)) {
        writer->needs_heading = true;
        writer->end = status.st_size;
    }

    bool is_pipe = S_ISFIFO(status.st_mode);
    while (!job->failure && job->written_parts < job->part_count) {
        if (writer->needs_heading && job->heading.iov_len > 0)
            job->failure = write_whole(writer, job->heading);
        if (job->failure)
            break;
        writer->needs_heading = false;
        write_parts(writer, is_pipe ? parts_for_a_pipe(job) : job->part_count);
    }
    job->file_bytes = (uint64_t)writer->end;
}

void file_writer_start(struct file_writer *writer)
{
    async_worker_start(&writer->worker, do_job, writer);
}

static bool refuse_taken(const struct file_writer *writer, struct error *err)
{
    return error_set(err, "cannot use %s: %s", name_of(writer), file_writer_explain(EBUSY));
}

/* Standard output that is redirected with `>>` is prepared like any other file. */
static bool adopt_standard_output(struct file_writer *writer, struct error *err)
{
    if (fstat(writer->fd, &writer->file) != 0)
        return true;
    if (lock(writer) != 0)
        return refuse_taken(writer, err);
    int failure = is_standard_output_appended() ? prepare_end(writer) : 0;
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
    if (failure == EBUSY)
        return refuse_taken(writer, err);
    return !failure || error_set_errno(err, failure, "cannot open %s", writer->path);
}

struct file_writer *file_writer_create(const char *path, enum encoding encoding,
                                       const struct rotation_settings *series, struct error *err)
{
    struct file_writer *writer = memory_new(1, sizeof *writer, "a file output", err);
    if (!writer)
        return NULL;
    writer->path = strcmp(path, "-") == 0 ? NULL : path;
    writer->encoding = encoding;
    writer->fd = writer->path ? -1 : STDOUT_FILENO;
    writer->is_series = series != NULL;
    if (series) {
        rotation_init(&writer->rotation, series, path);
        start_next_file(writer);
    }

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
    if (!writer->path) /* The shell may keep it open. */
        file_unlock(writer->fd);
    else if (writer->is_series && writer->fd >= 0 && lseek(writer->fd, 0, SEEK_END) == 0)
        unlink(writer->path); /* A run that failed to start leaves no empty file. */
    close_path(writer);
    free(writer);
    return true;
}
