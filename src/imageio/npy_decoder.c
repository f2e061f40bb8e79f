/* NumPy's NPY, versions 1 to 3. After the magic come two bytes of version, the header's length, and
 * the header, which is a Python literal such as
 *
 *     {'descr': '<u2', 'fortran_order': False, 'shape': (5, 480, 640), }
 *
 * The elements follow. The last axis varies fastest, or in Fortran order the first. */
#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "imageio/stack.h"

#define BLOCK_BYTES (16 * MIB)

enum {
    LONGEST_HEADER = 10000, /* NumPy's own limit. */
    MOST_AXES = 4,
    WINDOW_BYTES = 64 * 1024,
    LONGEST_SKIPPED_BYTES = 4096, /* Reading this much in vain costs about as much as a call. */
    LEAST_COLOUR_SIDE = 16,
};

struct npy_file {
    uint64_t data_offset;
    bool is_fortran, is_swapped;
    /* In Fortran order every page is spread over the whole file, so one pass gathers several. */
    struct samples block;
    uint64_t block_start, block_end; /* Its pages. */
    uint8_t window[WINDOW_BYTES];
};

static const char *skip_space(const char *at)
{
    return at + strspn(at, " \t");
}

/* Where the key's value starts, or "" if the header has no such key. */
static const char *value_of(const char *header, const char *key)
{
    const char *at = strstr(header, key);
    if (!at || (at[strlen(key)] != '\'' && at[strlen(key)] != '"'))
        return "";
    at = skip_space(at + strlen(key) + 1);
    return *at == ':' ? skip_space(at + 1) : "";
}

static bool parse_type(const char *text, struct stack *stack, struct error *err)
{
    static const char *const types[] = {"b1", "u1", "u2", "u4", "u8", "i1",
                                        "i2", "i4", "i8", "f2", "f4", "f8"};
    struct npy_file *file = stack->state;
    bool is_string = (text[0] == '\'' || text[0] == '"') && text[1] && strchr("<>|=", text[1]);
    for (size_t i = 0; is_string && i < COUNT_OF(types); i++) {
        if (strncmp(text + 2, types[i], 2) != 0 || text[4] != text[0])
            continue;
        char kind = types[i][0];
        page_set_type(&stack->page,
                      kind == 'f'   ? SAMPLE_FLOAT
                      : kind == 'i' ? SAMPLE_SIGNED
                                    : SAMPLE_UNSIGNED,
                      kind == 'b' ? 1 : 8 * (uint32_t)(types[i][1] - '0'));
        file->is_swapped = text[1] == '>';
        return true;
    }
    return error_set_config(err, "this NumPy array's type is not bool, an integer, or a float of "
                                 "16 to 64 bits");
}

/* Returns the number of axes, of which the first MOST_AXES are stored; or -1. */
static int parse_shape(const char *at, uint64_t lengths[MOST_AXES])
{
    int count = 0;
    if (*at != '(')
        return -1;
    for (at = skip_space(at + 1); isdigit((unsigned char)*at); count++) {
        char *end;
        uint64_t length = strtoull(at, &end, 10);
        if (count < MOST_AXES)
            lengths[count] = length;
        at = skip_space(end + (*end == 'L')); /* As Python 2 wrote them. */
        if (*at != ',' && *at != ')')
            return -1;
        at = skip_space(at + (*at == ','));
    }
    return *at == ')' ? count : -1;
}

/* Three axes are a stack, unless their lengths look like those of one picture with channels. */
static bool has_channel_axis(const uint64_t *lengths, int axis_count)
{
    return axis_count == 4 ||
           (axis_count == 3 &&
            (lengths[2] == 3 || ((lengths[2] == 1 || lengths[2] == 4) &&
                                 MIN(lengths[0], lengths[1]) >= LEAST_COLOUR_SIDE)));
}

static bool set_shape(const char *text, struct stack *stack, struct error *err)
{
    uint64_t lengths[MOST_AXES] = {0};
    int axis_count = parse_shape(text, lengths);
    if (axis_count < 0)
        return error_set_config(err, "this NumPy array's header has no valid shape");
    if (axis_count < 2 || axis_count > MOST_AXES)
        return error_set_config(err,
                                "this NumPy array has %d axes; a picture has 2, and frames "
                                "and colours each add one",
                                axis_count);

    uint64_t channels = has_channel_axis(lengths, axis_count) ? lengths[--axis_count] : 1;
    if (channels != 1 && channels != 3 && channels != 4)
        return error_set_config(
            err, "the last of its 4 axes must hold 1, 3 or 4 colours, not %" PRIu64, channels);
    stack->page.channels = (uint32_t)channels;
    stack->page_count = axis_count == 3 ? lengths[0] : 1;
    if (stack->page_count == 0)
        return error_set_config(err, "this NumPy array has no frames");
    return page_set_size(&stack->page, lengths[axis_count - 1], lengths[axis_count - 2], err);
}

static bool read_header(struct stack *stack, char header[LONGEST_HEADER + 1], struct error *err)
{
    struct npy_file *file = stack->state;
    uint8_t start[12];
    if (!stack_read_at(stack, 0, start, sizeof start, err))
        return false;
    unsigned version = start[6];
    if (version < 1 || version > 3)
        return error_set_config(err, "it is NPY version %u; roicast reads 1 to 3", version);

    size_t offset = version == 1 ? 10 : 12, length = 0;
    for (size_t i = offset; i > 8; i--)
        length = length << 8 | start[i - 1];
    if (length > LONGEST_HEADER)
        return error_set_config(err, "its header has %zu bytes; the limit is %d", length,
                                LONGEST_HEADER);
    header[length] = '\0';
    file->data_offset = offset + length;
    return stack_read_at(stack, offset, header, length, err);
}

static bool open_npy(struct stack *stack, struct error *err)
{
    struct npy_file *file = stack->state;
    char header[LONGEST_HEADER + 1];
    if (!read_header(stack, header, err) || !parse_type(value_of(header, "descr"), stack, err) ||
        !set_shape(value_of(header, "shape"), stack, err))
        return false;
    const char *order = value_of(header, "fortran_order");
    file->is_fortran = strncmp(order, "True", strlen("True")) == 0;
    if (!file->is_fortran && strncmp(order, "False", strlen("False")) != 0)
        return error_set_config(err, "this NumPy array's header has no valid fortran_order");

    uint64_t data_bytes = stack->file_bytes - MIN(stack->file_bytes, file->data_offset);
    uint64_t whole_pages = data_bytes / page_bytes(&stack->page);
    if (whole_pages < stack->page_count)
        return error_set_config(
            err, "it is cut short: it has room for %" PRIu64 " of its %" PRIu64 " frames of %ux%u",
            whole_pages, stack->page_count, stack->page.width, stack->page.height);
    if (data_bytes > stack->page_count * page_bytes(&stack->page))
        log_once(LOG_LEVEL_WARNING, "%s: what follows its first array is left out", stack->path);
    return true;
}

static enum page_result next_npy(struct stack *stack, struct error *err)
{
    (void)err;
    return stack->page_index < stack->page_count ? PAGE_FOUND : PAGE_END;
}

/* The file is a run of elements for each sample, with one element for each page. */
static bool gather_block(struct stack *stack, struct error *err)
{
    struct npy_file *file = stack->state;
    const struct page *page = &stack->page;
    size_t size = page->sample_bytes, bytes = page_bytes(page), run_count = bytes / size;
    size_t pages = MIN(MAX(BLOCK_BYTES / bytes, 1), WINDOW_BYTES / size);
    pages = MIN(pages, stack->page_count - stack->page_index);
    size_t run_bytes = stack->page_count * size;
    size_t runs_per_read = run_bytes <= LONGEST_SKIPPED_BYTES ? WINDOW_BYTES / run_bytes : 1;
    if (!samples_reserve(&file->block, pages * bytes, err))
        return false;

    for (size_t run = 0; run < run_count; run++) {
        size_t runs = MIN(runs_per_read, run_count - run);
        if (run % runs_per_read == 0 &&
            !stack_read_at(stack, file->data_offset + run * run_bytes + stack->page_index * size,
                           file->window, (runs - 1) * run_bytes + pages * size, err))
            return false;
        size_t y = run % page->height, x = run / page->height % page->width;
        size_t channel = run / page->height / page->width;
        const uint8_t *in = file->window + run % runs_per_read * run_bytes;
        uint8_t *out =
            file->block.bytes + ((y * page->width + x) * page->channels + channel) * size;
        for (size_t i = 0; i < pages; i++)
            memcpy(out + i * bytes, in + i * size, size);
    }
    file->block_start = stack->page_index;
    file->block_end = stack->page_index + pages;
    return true;
}

static bool read_npy(struct stack *stack, uint8_t *samples, struct error *err)
{
    struct npy_file *file = stack->state;
    size_t bytes = page_bytes(&stack->page);
    if (file->is_fortran) {
        if (stack->page_index >= file->block_end && !gather_block(stack, err))
            return false;
        memcpy(samples, file->block.bytes + (stack->page_index - file->block_start) * bytes, bytes);
    } else if (!stack_read_at(stack, file->data_offset + stack->page_index * bytes, samples, bytes,
                              err)) {
        return false;
    }
    if (file->is_swapped)
        samples_swap(samples, bytes / stack->page.sample_bytes, stack->page.sample_bytes);
    return true;
}

static void close_npy(void *state)
{
    free(((struct npy_file *)state)->block.bytes);
}

const struct decoder npy_decoder = {sizeof(struct npy_file), open_npy, next_npy, read_npy,
                                    .close = close_npy};
