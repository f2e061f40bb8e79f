/* Frame references into a driver's mapped buffers. The driver here takes the place of libv4l2. */
#include <errno.h>
#include <libv4l2.h>
#include <stdarg.h>
#include <string.h>

#include "source/v4l2/stream.h"
#include "test/unit/unit.h"

enum { BUFFERS = 4, PLANE_BYTES = 256, WIDTH = 6, HEIGHT = 4, STRIDE = 8 };

static struct {
    uint8_t memory[BUFFERS][FRAME_MAX_PLANES][PLANE_BYTES];
    bool is_queued[BUFFERS];
    uint32_t bytes_used[FRAME_MAX_PLANES];
    uint8_t sequence; /* Also every byte of the frame. */
    int mapping_count;
} driver;

static int fill_buffer(struct v4l2_buffer *buffer)
{
    while (buffer->index < BUFFERS && !driver.is_queued[buffer->index])
        buffer->index++;
    if (buffer->index == BUFFERS) {
        errno = EAGAIN;
        return -1;
    }
    driver.is_queued[buffer->index] = false;
    buffer->sequence = ++driver.sequence;
    memset(driver.memory[buffer->index], driver.sequence, sizeof driver.memory[0]);
    for (uint32_t i = 0; i < buffer->length; i++)
        buffer->m.planes[i].bytesused = driver.bytes_used[i];
    return 0;
}

int v4l2_ioctl(int fd, unsigned long request, ...)
{
    (void)fd;
    va_list arguments;
    va_start(arguments, request);
    void *argument = va_arg(arguments, void *);
    va_end(arguments);

    struct v4l2_buffer *buffer = argument;
    if (request == VIDIOC_REQBUFS)
        ((struct v4l2_requestbuffers *)argument)->count = BUFFERS;
    for (uint32_t i = 0; request == VIDIOC_QUERYBUF && i < buffer->length; i++)
        buffer->m.planes[i] = (struct v4l2_plane){
            .length = PLANE_BYTES, .m.mem_offset = buffer->index * FRAME_MAX_PLANES + i};
    if (request == VIDIOC_QBUF) {
        assert_false(driver.is_queued[buffer->index]);
        driver.is_queued[buffer->index] = true;
    }
    return request == VIDIOC_DQBUF ? fill_buffer(buffer) : 0;
}

void *v4l2_mmap(void *start, size_t length, int prot, int flags, int fd, int64_t offset)
{
    (void)start, (void)length, (void)prot, (void)flags, (void)fd;
    driver.mapping_count++;
    return driver.memory[offset / FRAME_MAX_PLANES][offset % FRAME_MAX_PLANES];
}

int v4l2_munmap(void *_start, size_t length)
{
    (void)_start, (void)length;
    driver.mapping_count--;
    return 0;
}

static struct layout layout;
static struct stream stream;

static void start(const char *format, uint32_t plane_count, uint32_t chroma_stride)
{
    static const struct node node = {.is_multiplanar = true};
    memset(&driver, 0, sizeof driver);
    for (size_t i = 0; i < FRAME_MAX_PLANES; i++)
        driver.bytes_used[i] = PLANE_BYTES;
    layout = (struct layout){.pixels = {.width = WIDTH, .height = HEIGHT, .bytesperline = STRIDE},
                             .plane_count = plane_count,
                             .chroma_strides = {chroma_stride, chroma_stride},
                             .format = format_named(format)};
    stream = (struct stream){.node = &node, .layout = &layout};
    REQUIRE(stream_request_buffers(&stream, V4L2_MEMORY_MMAP) == 0);
    REQUIRE(stream_start(&stream, NULL) == 0);
}

static void stop(void)
{
    stream_close(&stream);
    assert_int_equal(driver.mapping_count, 0);
}

static struct frame_ref next_frame(void)
{
    struct stream_buffer buffer;
    struct frame_ref frame = {0};
    REQUIRE(stream_refill(&stream) == 0 && stream_dequeue(&stream, &buffer, &frame) == 0);
    return frame;
}

static void frames_that_are_held_stay_unchanged_while_others_flow(UNUSED_STATE)
{
    start("GREY", 1, 0);
    struct frame_ref first = next_frame(), second = next_frame();
    for (uint8_t sequence = 3; sequence < 20; sequence++) {
        struct frame_ref frame = next_frame();
        assert_int_equal(frame.planes[0].data[0], sequence);
        frame_release(&frame);
    }
    assert_int_equal(second.planes[0].data[0], 2);
    frame_release(&second);

    struct frame_ref reused = next_frame();
    assert_ptr_equal(reused.planes[0].data, driver.memory[1][0]);
    frame_release(&second); /* A second release must not free the buffer under its new frame. */
    assert_int_equal(stream_refill(&stream), 0);
    assert_false(driver.is_queued[0] || driver.is_queued[1]);
    assert_int_equal(first.planes[0].data[0], 1);

    frame_release(&reused);
    frame_release(&first);
    assert_int_equal(stream_refill(&stream), 0);
    for (size_t i = 0; i < BUFFERS; i++)
        assert_true(driver.is_queued[i]);
    stop();
}

static void chroma_planes_lie_where_the_format_puts_them(UNUSED_STATE)
{
    static const struct {
        const char *format;
        uint32_t buffer_planes, plane_count, chroma_stride;
        size_t offsets[FRAME_MAX_PLANES];
    } cases[] = {
        {"YUYV", 1, 1, 0, {0}},
        {"NV12", 1, 2, 8, {0, 32}},
        {"NV24", 1, 2, 16, {0, 32}},
        {"YU12", 1, 3, 4, {0, 32, 40}},
        {"YUV422P", 1, 3, 4, {0, 32, 48}},
        {"NV12M", 2, 2, 12, {0, 256}},
        {"YUV420M", 3, 3, 5, {0, 256, 512}},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        start(cases[i].format, cases[i].buffer_planes, cases[i].chroma_stride);
        struct frame_ref frame = next_frame();
        assert_int_equal(frame.plane_count, cases[i].plane_count);
        for (size_t plane = 0; plane < frame.plane_count; plane++) {
            assert_ptr_equal(frame.planes[plane].data,
                             (uint8_t *)driver.memory + cases[i].offsets[plane]);
            assert_int_equal(frame.planes[plane].stride, plane ? cases[i].chroma_stride : STRIDE);
        }
        frame_release(&frame);

        /* Chroma that is cut short is not handed out. */
        driver.bytes_used[cases[i].buffer_planes - 1] = cases[i].buffer_planes == 1 ? 47 : 9;
        frame = next_frame();
        assert_int_equal(frame.plane_count, 1);
        frame_release(&frame);
        stop();
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(frames_that_are_held_stay_unchanged_while_others_flow),
        cmocka_unit_test(chroma_planes_lie_where_the_format_puts_them),
    };
    return cmocka_run_group_tests_name("stream", tests, NULL, NULL);
}
