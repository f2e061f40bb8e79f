/* NPY files, as a source's pages and as each kind of picture. */
#include <string.h>

#include "base/log.h"
#include "imageio/picture.h"
#include "test/fuzz/fuzz.h"

static uint64_t sum_bytes(const uint8_t *bytes, size_t count)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += bytes[i];
    return sum;
}

/* In any order, the pages together hold each byte of the array once. */
static void read_pages(struct stack *stack, const uint8_t *data, size_t size)
{
    struct samples samples = {0};
    struct error err;
    size_t start = data[6] == 1 ? 10 + data[8] + 256U * data[9] : 12 + data[8] + 256U * data[9],
           total = 0;
    uint64_t sum = 0;
    enum page_result result;
    do {
        total += page_bytes(&stack->page);
        REQUIRE(start + total <= size && stack_read(stack, &samples, &err));
        sum += sum_bytes(samples.bytes, page_bytes(&stack->page));
    } while ((result = stack_next(stack, &err)) == PAGE_FOUND);
    REQUIRE(result == PAGE_END && sum == sum_bytes(data + start, total));
    free(samples.bytes);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    enum image_container container;
    struct error err;
    if (!image_recognise(data, size, IMAGE_AS_SOURCE, &container, &err) ||
        container != CONTAINER_NPY)
        return 0;
    log_set_level(LOG_LEVEL_ERROR);
    fuzz_write_file("input", data, size);

    struct stack stack;
    bool is_open = stack_open(&stack, "input", IMAGE_AS_SOURCE, &err);
    REQUIRE(is_open || err.code == ERROR_CONFIG);
    if (is_open)
        read_pages(&stack, data, size);
    stack_close(&stack);

    struct sample_range range = {0, data[size - 1] % 2 ? data[size - 1] : 0};
    for (enum image_use use = 0; is_open && use <= IMAGE_AS_FLAT; use++) {
        struct picture picture;
        REQUIRE(picture_load(use, "input", NULL, range, &picture, &err) ||
                err.code == ERROR_CONFIG);
        picture_free(&picture);
    }
    return 0;
}
