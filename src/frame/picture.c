#include "frame/picture.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"
#include "frame/image_header.h"

enum { LONGEST_HEADER = 64 * 1024 };

/* Returns the header's length, or 0. */
static size_t read_header(int fd, struct image_header *header, struct error *err)
{
    uint8_t bytes[LONGEST_HEADER];
    struct stat status;
    if (fstat(fd, &status) == 0 && !S_ISREG(status.st_mode))
        return error_set_config(err, "it is not a regular file");
    ssize_t count = pread(fd, bytes, sizeof bytes, 0);
    if (count < 0)
        return error_set_config_errno(err, errno, "cannot read it");

    enum image_container container;
    if (!image_recognise(bytes, (size_t)count, &container, err))
        return 0;
    if (container != CONTAINER_PGM)
        return error_set_config(err, "it is not a binary PGM image");
    size_t used = 0;
    enum parse_result result = pgm_parse_header(bytes, (size_t)count, header, &used, err);
    if (result == PARSE_NEEDS_MORE)
        return error_set_config(err, "its header does not end");
    return result == PARSE_DONE ? used : 0;
}

static bool read_picture(int fd, const struct plane *frame, struct picture *picture,
                         struct error *err)
{
    struct image_header header = {0};
    size_t offset = read_header(fd, &header, err);
    if (offset == 0)
        return false;
    if (frame && (header.width != frame->width || header.height != frame->height))
        return error_set_config(err, "it is %ux%u, and must have the frame's size, %ux%u",
                                header.width, header.height, frame->width, frame->height);

    *picture = (struct picture){header.width, header.height,
                                memory_new((size_t)header.width * header.height,
                                           sizeof *picture->values, "a picture", err)};
    size_t row_bytes = format_row_bytes(header.storage, header.width);
    uint8_t row[2 * PLANE_MAX_SIDE];
    for (size_t y = 0; picture->values && y < header.height; y++) {
        ssize_t count = pread(fd, row, row_bytes, (off_t)(offset + y * row_bytes));
        if (count != (ssize_t)row_bytes)
            return error_set_config_errno(err, count < 0 ? errno : 0, "it ends in row %zu of %u", y,
                                          header.height);
        for (size_t x = 0; x < header.width; x++)
            picture->values[y * header.width + x] =
                (uint16_t)unpack_value(header.storage->packing, row, x);
    }
    return picture->values != NULL;
}

bool picture_load(const char *path, const struct plane *frame, struct picture *picture,
                  struct error *err)
{
    *picture = (struct picture){0};
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC | O_NOCTTY);
    if (fd < 0)
        return error_set_config_errno(err, errno, "cannot open %s", path);
    bool is_read = read_picture(fd, frame, picture, err);
    close(fd);
    return is_read || error_add_context(err, "%s", path);
}

void picture_free(struct picture *picture)
{
    free(picture->values);
    picture->values = NULL;
}
