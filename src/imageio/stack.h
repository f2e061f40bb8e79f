/* A picture file, read one page after another: PNG, TIFF, FITS, JPEG, NPY or PGM. Each type has a
 * decoder, which delivers the samples as they are stored. values.h makes frames of them.
 *
 * Errors do not name the file; the caller adds that.
 *
 * Threads: one at a time for each stack. Every call may block and allocate.
 * Memory:  one page, and at most 16 MiB more, however many pages there are. */
#pragma once

#include "imageio/image_header.h"

enum sample_kind { SAMPLE_UNSIGNED, SAMPLE_SIGNED, SAMPLE_FLOAT };

/* One picture. Its samples are in the host's byte order, row by row, without padding. */
struct page {
    uint32_t width, height;
    uint32_t channels; /* 1 is gray, 2 gray and alpha, 3 RGB, 4 RGB and alpha. */
    enum sample_kind kind;
    uint32_t sample_bytes; /* 1, 2, 4 or 8. */
    uint32_t max_value;    /* The full scale that the type implies; at most 65,535. */
};

enum page_result { PAGE_FOUND, PAGE_END, PAGE_FAILED };

struct stack {
    const char *path; /* NULL unless the file is open. */
    int fd;
    uint64_t file_bytes;
    enum image_use use;
    enum image_container container;
    const struct decoder *decoder;
    void *state; /* The decoder's. */
    struct page page;
    uint64_t page_index;
    uint64_t page_count; /* As the header states it, or 0. */
    double period_ns;    /* Between two pages; 0 if the file states no rate. */
};

/* Room for a page. All zeros is none yet. */
struct samples {
    uint8_t *bytes; /* For free(). */
    size_t capacity;
};

/* Moves to the first page. `path` must outlive the stack. Close it whatever the result. */
MUST_USE bool stack_open(struct stack *stack, const char *path, enum image_use use,
                         struct error *err);
MUST_USE enum page_result stack_next(struct stack *stack, struct error *err);
/* Decodes the present page. Call it at most once for each. */
MUST_USE bool stack_read(struct stack *stack, struct samples *samples, struct error *err);
void stack_close(struct stack *stack); /* Accepts one that is closed, or all zeros. */

/* Discards what it held. New memory becomes resident only when it is written. */
MUST_USE bool samples_reserve(struct samples *samples, size_t bytes, struct error *err);

static inline size_t page_pixel_bytes(const struct page *page)
{
    return (size_t)page->channels * page->sample_bytes;
}

static inline size_t page_bytes(const struct page *page)
{
    return page_pixel_bytes(page) * page->width * page->height;
}

/* The rest is for the decoders. */
struct decoder {
    size_t state_bytes; /* `state` starts as that many zeros. */
    /* These two fill `page`. The second finds the page whose number is `page_index`. */
    bool (*open)(struct stack *stack, struct error *err);
    enum page_result (*next)(struct stack *stack, struct error *err);
    bool (*read)(struct stack *stack, uint8_t *samples, struct error *err);
    /* In place of `read`: finds the faults that show without decoding. May be NULL. */
    bool (*check)(struct stack *stack, struct error *err);
    void (*close)(void *state); /* Also after a failed `open`. May be NULL. */
};

extern const struct decoder pgm_decoder, png_decoder, tiff_decoder, jpeg_decoder, npy_decoder;

/* Checks the size and stores it. */
MUST_USE bool page_set_size(struct page *page, uint64_t width, uint64_t height, struct error *err);
void page_set_type(struct page *page, enum sample_kind kind, uint32_t bits);

/* Fails if the file does not have all those bytes. */
MUST_USE bool stack_read_at(const struct stack *stack, uint64_t offset, void *out, size_t count,
                            struct error *err);

/* Whether those bytes are at that place in the file. */
bool stack_has_at(const struct stack *stack, uint64_t offset, const char *magic, size_t length);

void samples_swap(uint8_t *samples, size_t count, size_t sample_bytes);
