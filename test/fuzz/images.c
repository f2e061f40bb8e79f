#include "test/fuzz/images.h"

#include <string.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/log.h"
#include "imageio/picture.h"
#include "source/file/settings.h"
#include "test/fuzz/fuzz.h"

/* A header may promise a gigabyte. For those, it alone is read. */
enum { MOST_PIXELS = 1 << 16 };

enum { LOOPED_FRAMES = 5 };

/* Writes the next piece whenever the source waits. */
struct feeder {
    struct waiter base;
    int fd;
    const uint8_t *rest;
    size_t left, piece_bytes;
};

struct film {
    struct buffer values; /* As uint16_t, frame after frame. */
    bool has_failed;
};

static enum wait_result feed(struct waiter *waiter, int fd, int64_t deadline_ns)
{
    (void)fd;
    (void)deadline_ns;
    struct feeder *feeder = (struct feeder *)waiter;
    size_t count = MIN(feeder->left, feeder->piece_bytes);
    if (count > 0)
        REQUIRE(write(feeder->fd, feeder->rest, count) == (ssize_t)count);
    feeder->rest += count;
    feeder->left -= count;
    feeder->piece_bytes += 2; /* Small ones through the header, and few in all. */
    if (feeder->left == 0 && feeder->fd >= 0) {
        close(feeder->fd);
        feeder->fd = -1;
    }
    return WAIT_READY;
}

static void append_values(const struct plane *plane, const uint8_t *pixels, struct buffer *values)
{
    for (const uint8_t *row = pixels; row < pixels + (size_t)plane->height * plane->stride;
         row += plane->stride) {
        for (size_t x = 0; x < plane->width; x++) {
            uint16_t value = plane->sample_bytes == 2 ? ((const uint16_t *)row)[x] : row[x];
            buffer_append(values, &value, sizeof value);
        }
    }
}

struct one_slot {
    struct slot_provider base;
    uint8_t *pixels; /* NULL to drop the frame. */
};

static bool offer(struct slot_provider *provider, struct frame_ref *frame, uint8_t **slot)
{
    (void)frame;
    *slot = ((struct one_slot *)provider)->pixels;
    return true;
}

/* Passes over every third frame, as a source that is behind its time does. */
static struct film play(const struct source_settings *settings, struct waiter *waiter)
{
    struct film film = {0};
    bool loops = file_settings_of(settings)->loops;
    struct source *source = NULL;
    struct error err;
    enum source_result result = source_file.open(settings, waiter, &source, &err);
    REQUIRE(source && !source->delegate); /* No module is built beside a fuzzer. */
    uint8_t *pixels = result == SOURCE_OK ? malloc(source->info.plane.bytes) : NULL;
    for (unsigned seq = 0; result == SOURCE_OK; seq++) {
        bool is_wanted = seq % 3 != 2;
        if (loops && seq == LOOPED_FRAMES)
            break;
        struct one_slot slot = {{offer}, is_wanted ? pixels : NULL};
        struct frame_ref frame = {0};
        if ((result = source_file.acquire(source, &slot.base, &frame, &err)) != SOURCE_OK)
            break;
        if (is_wanted) {
            frame_unpack(&frame, &source->info.plane, pixels);
            append_values(&source->info.plane, pixels, &film.values);
        }
        frame_release(&frame);
    }
    film.has_failed = result != (loops ? SOURCE_OK : SOURCE_END);
    REQUIRE(!film.has_failed || (result == SOURCE_FAILED && err.code == ERROR_CONFIG));
    free(pixels);
    source_file.close(source);
    return film;
}

static struct film play_piped(struct source_settings settings, const uint8_t *data, size_t size)
{
    int ends[2];
    REQUIRE(pipe(ends) == 0 && dup2(ends[0], STDIN_FILENO) == STDIN_FILENO);
    if (ends[0] != STDIN_FILENO)
        close(ends[0]);
    struct feeder feeder = {{feed}, ends[1], data, size, 1 + size % 7};
    struct file_settings own = *file_settings_of(&settings);
    own.path = "-";
    settings.own = &own;
    struct film film = play(&settings, &feeder.base);
    if (feeder.fd >= 0)
        close(feeder.fd);
    return film;
}

static void compare_picture(const struct film *film)
{
    struct picture picture;
    struct error err;
    bool is_loaded =
        picture_load(IMAGE_FOR_VALUES, "input", NULL, (struct sample_range){0}, &picture, &err);
    REQUIRE(picture_check(IMAGE_FOR_VALUES, "input", &err) == is_loaded);
    if (is_loaded) {
        /* It does not ask that the planes after the luma are whole, as a source does. */
        size_t bytes = (size_t)picture.width * picture.height * sizeof *picture.values;
        REQUIRE(film->values.size == 0 || (film->values.size >= bytes &&
                                           memcmp(film->values.data, picture.values, bytes) == 0));
    } else {
        REQUIRE(err.code == ERROR_CONFIG);
    }
    picture_free(&picture);
}

static bool is_small(const uint8_t *data, size_t size, image_parser *parser)
{
    struct image_header header;
    struct error err;
    size_t used = 0;
    if (!parser || parser(data, size, &header, &used, &err) != PARSE_DONE)
        return true;
    REQUIRE(used > 0 && used <= size && header.max_value > 0 && header.max_value <= UINT16_MAX);
    REQUIRE(MIN(header.width, header.height) > 0 &&
            MAX(header.width, header.height) <= PLANE_MAX_SIDE);
    return header.width * header.height <= MOST_PIXELS;
}

void images_read(const uint8_t *data, size_t size, image_parser *parser)
{
    if (!is_small(data, size, parser))
        return;
    log_set_level(LOG_LEVEL_ERROR);
    fuzz_write_file("input", data, size);

    struct file_settings own = {.path = "input"};
    struct source_settings settings = {.own = &own};
    if (!parser && size > 0) {
        settings.format = format_at(data[size - 1] % 64);
        settings.size = (struct config_size){1 + data[0] % 40, 2};
        own.stride = data[size / 2] % 2 ? data[size / 2] : 0;
    }
    struct film filed = play(&settings, NULL), piped = play_piped(settings, data, size);
    REQUIRE(filed.has_failed == piped.has_failed && filed.values.size == piped.values.size);
    REQUIRE(memcmp(buffer_text(&filed.values), buffer_text(&piped.values), filed.values.size) == 0);
    compare_picture(&filed);
    if (!filed.has_failed) {
        own.loops = true;
        struct film looped = play(&settings, NULL);
        REQUIRE(!looped.has_failed);
        buffer_free(&looped.values);
    }
    buffer_free(&filed.values);
    buffer_free(&piped.values);
}
