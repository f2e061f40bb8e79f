#include "source/file/input.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"

bool input_open(struct input *input, const char *path, struct waiter *waiter, struct error *err)
{
    /* Without O_NONBLOCK, opening a FIFO would wait for its writer and could not be stopped. */
    input->fd = strcmp(path, "-") == 0 ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3)
                                       : open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    struct stat status;
    if (input->fd < 0 || fstat(input->fd, &status) != 0)
        return error_set_config_errno(err, errno, "cannot open it");
    if (isatty(input->fd))
        return error_set_config(err, "this is a terminal; pipe frames in, or name a file");

    input->waiter = waiter;
    input->is_regular = S_ISREG(status.st_mode);
    if (input->is_regular)
        input->start = lseek(input->fd, 0, SEEK_CUR);
    else /* The default of 64 KiB costs forty wake-ups for one frame. */
        fcntl(input->fd, F_SETPIPE_SZ, (int)MIB);
    input->capacity = INPUT_BUFFER_BYTES;
    return (input->buffer = memory_new(1, input->capacity, "reading the file", err)) != NULL;
}

void input_close(struct input *input)
{
    if (input->fd >= 0)
        close(input->fd);
    free(input->buffer);
}

static enum source_result read_some(struct input *input, uint8_t *out, size_t room, size_t *count,
                                    struct error *err)
{
    for (;;) {
        if (!input->is_regular &&
            input->waiter->wait(input->waiter, input->fd, NO_DEADLINE) == WAIT_STOPPED) {
            input->was_stopped = true;
            return SOURCE_END;
        }
        ssize_t result = read(input->fd, out, room);
        if (result >= 0) {
            *count = (size_t)result;
            return result > 0 ? SOURCE_OK : SOURCE_END;
        }
        if (errno != EINTR && errno != EAGAIN) {
            error_set_errno(err, errno, "cannot read it");
            return SOURCE_FAILED;
        }
    }
}

enum source_result input_peek(struct input *input, size_t count, struct error *err)
{
    while (input->size - input->at < count) {
        if (input->at > 0)
            memmove(input->buffer, input->buffer + input->at, input->size - input->at);
        input->size -= input->at;
        input->at = 0;

        /* Grow only as data arrives, because a header may claim any size. */
        uint8_t *buffer = memory_grow(input->buffer, &input->capacity, input->size + 1, 1,
                                      "reading the file", err);
        if (!buffer)
            return SOURCE_FAILED;
        input->buffer = buffer;

        size_t added = 0;
        enum source_result result = read_some(
            input, input->buffer + input->size,
            MIN(input->capacity, MAX(count, INPUT_BUFFER_BYTES)) - input->size, &added, err);
        if (result != SOURCE_OK)
            return result;
        input->size += added;
    }
    return SOURCE_OK;
}

/* Consumes some of `count` bytes in the cheapest way possible. */
static enum source_result consume_some(struct input *input, uint8_t *out, size_t count,
                                       size_t *consumed, struct error *err)
{
    bool bypasses_buffer = input->at == input->size && count >= INPUT_BUFFER_BYTES;
    if (bypasses_buffer && out)
        return read_some(input, out, count, consumed, err);
    if (bypasses_buffer && input->is_regular && input_bytes_left(input) >= count &&
        lseek(input->fd, (off_t)count, SEEK_CUR) >= 0) {
        *consumed = count;
        return SOURCE_OK;
    }

    enum source_result result = input_peek(input, 1, err);
    *consumed = MIN(count, input->size - input->at);
    if (out)
        memcpy(out, input->buffer + input->at, *consumed);
    input->at += *consumed;
    return result;
}

enum source_result input_read(struct input *input, uint8_t *out, size_t count, struct error *err)
{
    for (size_t done = 0, consumed = 0; done < count; done += consumed) {
        enum source_result result =
            consume_some(input, out ? out + done : NULL, count - done, &consumed, err);
        if (result != SOURCE_OK)
            return result;
    }
    return SOURCE_OK;
}

bool input_rewind(struct input *input, struct error *err)
{
    input->at = input->size = 0;
    return lseek(input->fd, input->start, SEEK_SET) >= 0 ||
           error_set_errno(err, errno, "cannot go back to its start");
}

uint64_t input_position(const struct input *input)
{
    return (uint64_t)lseek(input->fd, 0, SEEK_CUR) - (input->size - input->at);
}

uint64_t input_bytes_left(const struct input *input)
{
    struct stat status;
    off_t position = lseek(input->fd, 0, SEEK_CUR);
    off_t unread = fstat(input->fd, &status) == 0 ? status.st_size - position : 0;
    return (uint64_t)MAX(unread, 0) + (input->size - input->at);
}

bool input_has_shrunk(const struct input *input)
{
    struct stat status;
    return fstat(input->fd, &status) == 0 && status.st_size < lseek(input->fd, 0, SEEK_CUR);
}
