#include "imageio/stack.h"

#include <byteswap.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/module.h"

static const struct decoder *const decoders[CONTAINER_COUNT] = {
    [CONTAINER_PGM] = &pgm_decoder,   [CONTAINER_Y4M] = &pgm_decoder,
    [CONTAINER_PNG] = &png_decoder,   [CONTAINER_TIFF] = &tiff_decoder,
    [CONTAINER_JPEG] = &jpeg_decoder, [CONTAINER_NPY] = &npy_decoder,
};

static bool recognise(struct stack *stack, struct error *err)
{
    struct stat status;
    if (fstat(stack->fd, &status) != 0)
        return error_set_config_errno(err, errno, "cannot read it");
    if (!S_ISREG(status.st_mode))
        return error_set_config(err, "it is not a regular file");
    stack->file_bytes = (uint64_t)status.st_size;
    if (stack->file_bytes == 0)
        return error_set_config(err, "it is empty");

    uint8_t magic[IMAGE_MAGIC_BYTES];
    size_t count = MIN(stack->file_bytes, sizeof magic);
    if (!stack_read_at(stack, 0, magic, count, err) ||
        !image_recognise(magic, count, stack->use, &stack->container, err))
        return false;
    if (stack->container == CONTAINER_FITS)
        return (stack->decoder = module_load("fits", "module_decoder", err));
    return (stack->decoder = decoders[stack->container]) ||
           error_set_config(err, "it is not a PNG, TIFF, FITS, JPEG, NPY or PGM image");
}

bool stack_open(struct stack *stack, const char *path, enum image_use use, struct error *err)
{
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC | O_NOCTTY);
    *stack = (struct stack){0};
    if (fd < 0)
        return error_set_config_errno(err, errno, "cannot open it");
    *stack = (struct stack){.path = path, .fd = fd, .use = use};
    if (!recognise(stack, err))
        return false;
    stack->state = memory_new(1, stack->decoder->state_bytes, "reading a picture", err);
    return stack->state && stack->decoder->open(stack, err);
}

enum page_result stack_next(struct stack *stack, struct error *err)
{
    stack->page_index++;
    return stack->decoder->next(stack, err);
}

bool stack_read(struct stack *stack, struct samples *samples, struct error *err)
{
    return samples_reserve(samples, page_bytes(&stack->page), err) &&
           stack->decoder->read(stack, samples->bytes, err);
}

void stack_close(struct stack *stack)
{
    if (stack->state && stack->decoder->close)
        stack->decoder->close(stack->state);
    free(stack->state);
    if (stack->path)
        close(stack->fd);
    *stack = (struct stack){0};
}

bool samples_reserve(struct samples *samples, size_t bytes, struct error *err)
{
    if (bytes <= samples->capacity)
        return true;
    free(samples->bytes);
    samples->bytes = memory_new(1, bytes, "a picture", err);
    samples->capacity = samples->bytes ? bytes : 0;
    return samples->bytes != NULL;
}

bool page_set_size(struct page *page, uint64_t width, uint64_t height, struct error *err)
{
    struct image_header header;
    if (!image_set_size(&header, width, height, err))
        return false;
    page->width = header.width;
    page->height = header.height;
    return true;
}

void page_set_type(struct page *page, enum sample_kind kind, uint32_t bits)
{
    page->kind = kind;
    page->sample_bytes = bits <= 8 ? 1 : bits <= 16 ? 2 : bits <= 32 ? 4 : 8;
    page->max_value = bits <= 16 && kind == SAMPLE_UNSIGNED ? (1U << bits) - 1
                      : bits <= 8                           ? UINT8_MAX
                                                            : UINT16_MAX;
}

bool stack_read_at(const struct stack *stack, uint64_t offset, void *out, size_t count,
                   struct error *err)
{
    for (size_t done = 0; done < count;) {
        ssize_t result = offset > stack->file_bytes ? 0
                                                    : pread(stack->fd, (uint8_t *)out + done,
                                                            count - done, (off_t)(offset + done));
        if (result == 0)
            return error_set_config(err, "it is cut short");
        if (result < 0 && errno != EINTR)
            return error_set_config_errno(err, errno, "cannot read it");
        done += (size_t)MAX(result, 0);
    }
    return true;
}

bool stack_has_at(const struct stack *stack, uint64_t offset, const char *magic, size_t length)
{
    char found[IMAGE_MAGIC_BYTES];
    struct error ignored;
    return stack_read_at(stack, offset, found, length, &ignored) &&
           memcmp(found, magic, length) == 0;
}

void samples_swap(uint8_t *samples, size_t count, size_t sample_bytes)
{
    for (size_t i = 0; i < count; i++) {
        if (sample_bytes == 2)
            ((uint16_t *)samples)[i] = bswap_16(((uint16_t *)samples)[i]);
        else if (sample_bytes == 4)
            ((uint32_t *)samples)[i] = bswap_32(((uint32_t *)samples)[i]);
        else if (sample_bytes == 8)
            ((uint64_t *)samples)[i] = bswap_64(((uint64_t *)samples)[i]);
    }
}
