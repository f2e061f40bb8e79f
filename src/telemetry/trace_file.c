#include "telemetry/trace_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/memory.h"

enum { LINE_BYTES = 160, LINES_PER_WRITE = 256 };

static const char opening[] =
    "{\"traceEvents\":[\n"
    "{\"ph\":\"M\",\"pid\":1,\"name\":\"process_name\",\"args\":{\"name\":\"roicastd\"}}\n";
static const char closing[] = "]}\n";

struct trace_file {
    const char *path;
    int fd;
    size_t header_bytes;
    size_t capacity, length, next; /* In lines. */
    char lines[LINES_PER_WRITE][LINE_BYTES];
    size_t unwritten;
    int64_t track_ends_ns[];
};

/* A thread whose id is the process's would be shown as its main one, so the ids start at 2. The
 * plugins' track comes after those of all workers. */
static uint32_t track_id(uint32_t track)
{
    return track == TRACK_PLUGINS ? 1000 : track + (track < TRACK_PLUGINS ? 2 : 1);
}

/* Returns 0 or an errno. With `is_last`, the file's closing follows the bytes. */
static int write_at(const struct trace_file *file, size_t offset, void *bytes, size_t count,
                    bool is_last)
{
    struct iovec parts[] = {{bytes, count}, {(char *)closing, strlen(closing)}};
    size_t written;
    if (lseek(file->fd, (off_t)offset, SEEK_SET) < 0)
        return errno;
    return io_write_all(file->fd, parts, is_last ? 2 : 1, &written);
}

/* It goes on within the size that it has. */
static void stop_growing(struct trace_file *file)
{
    size_t end = file->header_bytes + file->length * LINE_BYTES;
    file->capacity = file->length;
    if (ftruncate(file->fd, (off_t)(end + strlen(closing))) != 0 ||
        write_at(file, end, "", 0, true))
        file->capacity = 0;
}

void trace_file_flush(struct trace_file *file)
{
    if (file->unwritten == 0)
        return;
    size_t end = file->next + file->unwritten;
    bool grows = end > file->length;
    int failure = write_at(file, file->header_bytes + file->next * LINE_BYTES, file->lines,
                           file->unwritten * LINE_BYTES, grows);
    if (failure)
        log_once(LOG_LEVEL_WARNING, "cannot write all of the trace to %s: %s", file->path,
                 strerror(failure));
    if (failure && grows)
        stop_growing(file);
    else if (grows)
        file->length = end;
    file->next = end < file->capacity ? end : 0;
    file->unwritten = 0;
}

void trace_file_add(struct trace_file *file, const struct trace_span *span)
{
    if (file->capacity == 0)
        return;
    int64_t *end_ns = &file->track_ends_ns[span->track];
    int64_t start_ns = MAX(span->start_ns, *end_ns);
    *end_ns = MAX(span->end_ns, start_ns);

    char *line = file->lines[file->unwritten];
    int length = snprintf(line, LINE_BYTES,
                          ",{\"ph\":\"X\",\"pid\":1,\"tid\":%u,\"name\":\"%s\",\"ts\":%" PRId64
                          ".%03d,\"dur\":%" PRId64 ".%03d,\"args\":{\"seq\":%" PRIu64
                          ",\"frames\":%u,\"us\":%" PRId64 "}}",
                          track_id(span->track), span->name, start_ns / NS_PER_US,
                          (int)(start_ns % NS_PER_US), (*end_ns - start_ns) / NS_PER_US,
                          (int)((*end_ns - start_ns) % NS_PER_US), span->first_seq,
                          span->frame_count, (span->end_ns - span->start_ns) / NS_PER_US);
    if (length < 0 || length >= LINE_BYTES)
        return;
    memset(line + length, ' ', LINE_BYTES - (size_t)length);
    line[LINE_BYTES - 1] = '\n';
    if (++file->unwritten == LINES_PER_WRITE || file->next + file->unwritten == file->capacity)
        trace_file_flush(file);
}

static bool refuse_taken(const char *path, struct error *err)
{
    return error_set(err, "another daemon is writing to %s; give each its own file", path);
}

/* What is at the path already. */
struct earlier_trace {
    bool has_spans, is_taken;
};

static bool inspect(const char *path, struct earlier_trace *earlier, struct error *err)
{
    *earlier = (struct earlier_trace){0};
    struct stat status;
    if (stat(path, &status) != 0 || (S_ISREG(status.st_mode) && status.st_size == 0))
        return true;
    if (!S_ISREG(status.st_mode))
        return error_set_config(err, "%s is not an ordinary file; name one", path);

    char start[sizeof opening] = "";
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return error_set_errno(err, errno, "cannot open %s", path);
    bool is_trace = read(fd, start, strlen(opening)) > 0 && strcmp(start, opening) == 0;
    char end[LINE_BYTES + sizeof closing] = "";
    earlier->has_spans =
        pread(fd, end, sizeof end - 1, MAX(status.st_size + 1 - (off_t)sizeof end, 0)) > 0 &&
        strstr(end, "\"dur\"");
    earlier->is_taken = file_is_locked_by_another(fd);
    close(fd);
    return is_trace || earlier->is_taken ||
           error_set_config(err, "%s holds something other than a trace; name another file", path);
}

bool trace_file_check(const char *path, struct error *err)
{
    struct earlier_trace unused;
    return inspect(path, &unused, err) || err->code != ERROR_CONFIG;
}

static bool make_way(const char *path, struct error *err)
{
    struct earlier_trace earlier;
    if (!inspect(path, &earlier, err))
        return false;
    if (earlier.is_taken)
        return refuse_taken(path, err);
    char old[PATH_MAX + 8];
    snprintf(old, sizeof old, "%s.old", path);
    return !earlier.has_spans || rename(path, old) == 0 ||
           error_set_errno(err, errno, "cannot keep the last trace as %s", old);
}

static bool open_empty(struct trace_file *file, struct error *err)
{
    file->fd = open(file->path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
    if (file->fd >= 0 && !file_lock(file->fd, true))
        return refuse_taken(file->path, err);
    return (file->fd >= 0 && ftruncate(file->fd, 0) == 0) ||
           error_set_errno(err, errno, "cannot open %s", file->path);
}

static bool write_header(struct trace_file *file, uint32_t worker_count, struct error *err)
{
    static const char *const names[TRACK_WORKER] = {"capture",     "ring",         "process",
                                                    "CUDA upload", "CUDA compute", "CUDA download",
                                                    "event loop",  "delay_ms",     "plugins"};
    struct buffer header = {0};
    buffer_append(&header, opening, strlen(opening));
    for (uint32_t track = 0; track < TRACK_WORKER + worker_count; track++)
        buffer_printf(&header,
                      ",{\"ph\":\"M\",\"pid\":1,\"tid\":%u,\"name\":\"thread_name\",\"args\":{"
                      "\"name\":\"%s\"}}\n",
                      track_id(track), track < TRACK_WORKER ? names[track] : "worker");
    file->header_bytes = header.size;
    int failure = header.has_failed ? ENOMEM : write_at(file, 0, header.data, header.size, true);
    buffer_free(&header);
    return !failure || error_set_errno(err, failure, "cannot write to %s", file->path);
}

struct trace_file *trace_file_open(const char *path, size_t max_bytes, uint32_t worker_count,
                                   struct error *err)
{
    struct trace_file *file = memory_new(
        1, sizeof *file + (TRACK_WORKER + worker_count) * sizeof(int64_t), "the trace", err);
    if (!file || !make_way(path, err)) {
        free(file);
        return NULL;
    }
    file->path = path;
    if (!open_empty(file, err) || !write_header(file, worker_count, err)) {
        trace_file_close(file);
        return NULL;
    }
    file->capacity = (max_bytes - file->header_bytes - strlen(closing)) / LINE_BYTES;
    return file;
}

void trace_file_close(struct trace_file *file)
{
    if (file && file->fd >= 0)
        close(file->fd);
    free(file);
}
