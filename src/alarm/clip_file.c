#include "alarm/clip_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/dated_files.h"
#include "base/file.h"

/* The folder is locked meanwhile, so one name serves, and what a crash left is used again. */
static const char unfinished[] = ".clip.part";

static int make_room(const struct clip_spec *spec, uint64_t bytes)
{
    struct dated_files clips = {.folder = spec->folder,
                                .prefix = "",
                                .suffix_pattern = "-*-+([0-9]).y4m",
                                .quota_bytes = spec->quota_bytes,
                                .quota_key = "clip_quota_mb",
                                .spares_disk = true};
    uint64_t kept_bytes;
    return dated_files_make_room(&clips, bytes, &kept_bytes);
}

static int write_frames(const struct clip *clip, int fd)
{
    const struct clip_buffer *buffer = clip->buffer;
    const struct clip_format *format = &buffer->spec.format;
    char header[Y4M_HEADER_BYTES + 1];
    size_t length =
        y4m_write_header(format, buffer->stamps[clip->position % buffer->capacity].seq, header);
    size_t written;
    int failure = io_write_all(fd, &(struct iovec){header, length}, 1, &written);
    for (uint32_t i = 0; !failure && i < clip->frame_count; i++) {
        char line[Y4M_FRAME_LINE_BYTES + 1];
        const struct stored_stamp *stamp = &buffer->stamps[(clip->position + i) % buffer->capacity];
        struct iovec parts[] = {
            {line, y4m_write_frame_line(stamp, line)},
            {clip_buffer_frame(buffer, clip->position + i), y4m_frame_bytes(format)}};
        failure = io_write_all(fd, parts, COUNT_OF(parts), &written);
    }
    return failure;
}

static int write_file(const struct clip *clip, int folder, const char *name)
{
    int fd = openat(folder, unfinished, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (fd < 0)
        return errno;
    int failure = write_frames(clip, fd);
    if (!failure && (fsync(fd) != 0 || renameat(folder, unfinished, folder, name) != 0))
        failure = errno;
    posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED); /* A small board has better uses for memory. */
    close(fd);
    if (failure)
        unlinkat(folder, unfinished, 0);
    else
        fsync(folder);
    return failure;
}

/* On a file of its own, since another daemon may hold a lock on the folder as its state_dir. */
static int save_under_lock(const struct clip *clip, int folder, const char *name)
{
    const struct clip_spec *spec = &clip->buffer->spec;
    int lock = openat(folder, ".clip.lock", O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);
    if (lock < 0)
        return errno;
    flock(lock, LOCK_EX); /* Where a file system has no locks, a folder cannot be shared. */
    unlinkat(folder, unfinished, 0);
    int failure = make_room(spec, y4m_clip_bytes(&spec->format, clip->frame_count));
    if (!failure)
        failure = write_file(clip, folder, name);
    close(lock);
    return failure;
}

bool clip_file_save(const struct clip *clip, char name[NAME_MAX + 1], struct error *err)
{
    const char *path = clip->buffer->spec.folder;
    snprintf(name, NAME_MAX + 1, "%s-%s-%" PRIu64 ".y4m", dated_name(clip->unix_ns).text,
             clip->buffer->spec.rule, clip->seq);
    int failure = file_make_folder(path);
    int folder = failure ? -1 : open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder >= 0) {
        failure = save_under_lock(clip, folder, name);
        close(folder);
    } else if (!failure) {
        failure = errno;
    }
    if (failure == ENOSPC)
        return error_set(err, "the disk of %s is full, or as full as clips may make it", path);
    return !failure || error_set_errno(err, failure, "cannot write to %s", path);
}
