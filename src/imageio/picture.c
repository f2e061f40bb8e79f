#include "imageio/picture.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/log.h"
#include "base/memory.h"
#include "imageio/pgm.h"
#include "imageio/y4m.h"

enum { LONGEST_HEADER = 64 * 1024 };

struct picture_file {
    const char *path;
    int fd;
    enum image_container container;
    struct image_header header;
    size_t size;
    size_t offset; /* Of what has not been consumed. */
    size_t count;  /* What `peek` found there. */
    uint8_t bytes[LONGEST_HEADER];
};

static bool peek(struct picture_file *file, size_t wanted, struct error *err)
{
    ssize_t count = pread(file->fd, file->bytes, wanted, (off_t)file->offset);
    file->count = (size_t)MAX(count, 0);
    return count >= 0 || error_set_config_errno(err, errno, "cannot read it");
}

static bool parse(struct picture_file *file, image_parser *parser, struct error *err)
{
    size_t used = 0;
    if (!peek(file, sizeof file->bytes, err))
        return false;
    enum parse_result result = parser(file->bytes, file->count, &file->header, &used, err);
    file->offset += used;
    return result == PARSE_NEEDS_MORE ? error_set_config(err, "its header does not end")
                                      : result == PARSE_DONE;
}

/* Refuses a file whose rows are padded. That shows in where its first frame ends. */
static bool refuse_padding(struct picture_file *file, struct error *err)
{
    const struct image_header *header = &file->header;
    if (header->quirk_stride == 0 || format_sample_bytes(header->storage) == 2)
        return true;
    size_t end = file->offset + strlen(Y4M_FRAME_LINE) + (size_t)header->width * header->height +
                 header->trailing_bytes;
    char last_and_next[sizeof "FRAME"];
    ssize_t count = pread(file->fd, last_and_next, sizeof last_and_next, (off_t)end - 1);
    return count <= 0 || memcmp(last_and_next + 1, "FRAME", (size_t)count - 1) == 0 ||
           error_set_config(err, "its rows seem to have GStreamer's padding; play it as a source, "
                                 "and save a PGM from /api/v1/snapshot");
}

static bool read_header(struct picture_file *file, enum image_use use, struct error *err)
{
    struct stat status;
    if (fstat(file->fd, &status) != 0)
        return error_set_config_errno(err, errno, "cannot read it");
    if (!S_ISREG(status.st_mode))
        return error_set_config(err, "it is not a regular file");
    file->size = (size_t)status.st_size;
    if (!peek(file, IMAGE_MAGIC_BYTES, err) ||
        !image_recognise(file->bytes, file->count, use, &file->container, err))
        return false;
    if (file->container == CONTAINER_RAW)
        return error_set_config(err, "it is not a PGM image");
    if (file->container == CONTAINER_PGM)
        return parse(file, pgm_parse_header, err);
    return parse(file, y4m_parse_header, err) && refuse_padding(file, err) &&
           parse(file, y4m_parse_frame_header, err);
}

static bool refuse_cut(const struct picture_file *file, size_t row, struct error *err)
{
    return error_set_config(err, "it ends in row %zu of %u", row, file->header.height);
}

static bool read_rows(struct picture_file *file, uint16_t *values, struct error *err)
{
    const struct image_header *header = &file->header;
    size_t row_bytes = format_row_bytes(header->storage, header->width);
    for (size_t y = 0; y < header->height; y++, file->offset += row_bytes) {
        if (!peek(file, row_bytes, err))
            return false;
        if (file->count < row_bytes)
            return refuse_cut(file, y, err);
        for (size_t x = 0; x < header->width; x++)
            *values++ = (uint16_t)unpack_value(header->storage->packing, file->bytes, x);
    }
    file->offset += header->trailing_bytes;
    return true;
}

static bool skip_rows(struct picture_file *file, struct error *err)
{
    const struct image_header *header = &file->header;
    size_t row_bytes = format_row_bytes(header->storage, header->width);
    size_t rows = (file->size - MIN(file->size, file->offset)) / row_bytes;
    file->offset += header->height * row_bytes + header->trailing_bytes;
    return rows >= header->height || refuse_cut(file, rows, err);
}

static bool read_text(struct picture_file *file, uint16_t *values, struct error *err)
{
    struct pgm_text text = {&file->header, values};
    while (peek(file, sizeof file->bytes, err)) {
        size_t used;
        enum parse_result result = pgm_text_read(&text, file->bytes, file->count, &used, err);
        file->offset += used;
        if (result != PARSE_NEEDS_MORE)
            return result == PARSE_DONE;
        if (file->count == 0)
            return refuse_cut(file, text.count / file->header.width, err);
    }
    return false;
}

/* Anything but a further image may mean that the pixels were not where the header put them. It may
 * also be a writer's padding, so it is no error. */
static bool check_rest(struct picture_file *file, struct error *err)
{
    size_t at = 0, used;
    if (!peek(file, sizeof file->bytes, err))
        return false;
    if (file->header.is_text)
        at = pgm_text_skip(&(struct pgm_text){0}, file->bytes, file->count);
    while (at < file->count && isspace(file->bytes[at]))
        at++;
    image_parser *parser =
        file->container == CONTAINER_PGM ? pgm_parse_header : y4m_parse_frame_header;
    struct error problem;
    if (parser(file->bytes + at, file->count - at, &file->header, &used, &problem) == PARSE_FAILED)
        log_once(LOG_LEVEL_WARNING, "%s: %s", file->path, problem.text);
    return true;
}

static bool read_picture(struct picture_file *file, const struct plane *frame,
                         struct picture *picture, struct error *err)
{
    const struct image_header *header = &file->header;
    if (frame && (header->width != frame->width || header->height != frame->height))
        return error_set_config(err, "it is %ux%u, and must have the frame's size, %ux%u",
                                header->width, header->height, frame->width, frame->height);

    *picture = (struct picture){header->width, header->height,
                                memory_new((size_t)header->width * header->height,
                                           sizeof *picture->values, "a picture", err)};
    return picture->values &&
           (header->is_text ? read_text : read_rows)(file, picture->values, err) &&
           check_rest(file, err);
}

/* Binary pixels cannot be invalid, so only a plain PGM has to be read. */
static bool check_picture(struct picture_file *file, struct error *err)
{
    if (!file->header.is_text)
        return skip_rows(file, err) && check_rest(file, err);
    struct picture picture = {0};
    bool is_read = read_picture(file, NULL, &picture, err);
    picture_free(&picture);
    return is_read;
}

/* Without a `picture`, it only checks. */
static bool read_file(enum image_use use, const char *path, const struct plane *frame,
                      struct picture *picture, struct error *err)
{
    struct picture_file file = {path, open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC | O_NOCTTY)};
    if (file.fd < 0)
        return error_set_config_errno(err, errno, "cannot open %s", path);
    bool is_read = read_header(&file, use, err) &&
                   (picture ? read_picture(&file, frame, picture, err) : check_picture(&file, err));
    close(file.fd);
    return is_read || error_add_context(err, "%s", path);
}

bool picture_check(enum image_use use, const char *path, struct error *err)
{
    return read_file(use, path, NULL, NULL, err);
}

bool picture_load_for(enum image_use use, const char *path, const struct plane *frame,
                      struct picture *picture, struct error *err)
{
    *picture = (struct picture){0};
    return read_file(use, path, frame, picture, err);
}

bool picture_load(const char *path, const struct plane *frame, struct picture *picture,
                  struct error *err)
{
    return picture_load_for(IMAGE_FOR_VALUES, path, frame, picture, err);
}

void picture_free(struct picture *picture)
{
    free(picture->values);
    picture->values = NULL;
}
