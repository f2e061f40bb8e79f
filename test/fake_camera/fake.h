/* A camera driver for the tests, preloaded in place of libv4l2. test/e2e/fake_camera.py is its
 * other end. It has what the kernel's vivid lacks: tegra-video's habits, packed formats and JPEG.
 *
 * The device is a FIFO, so that poll works. Each `struct event` written to it, followed by its
 * bytes, answers one VIDIOC_DQBUF. What the camera offers is a `struct model` in the file `model`
 * of the folder that FAKE_CAMERA names, read at each open. What reaches the sensor is written to
 * the file `trace` there. Calls out of order fail or abort. */
#pragma once

#include <errno.h>
#include <linux/videodev2.h>

#include "base/common.h"

enum userptr_support {
    USERPTR_WORKS,
    USERPTR_NO_BUFFERS,
    USERPTR_NO_QUEUEING,
    USERPTR_OUT_OF_ORDER,
};

struct model {
    uint32_t formats[2]; /* The first is the current one. */
    uint32_t row_bytes[2];
    uint32_t width, height, padding;
    uint32_t fps; /* 0: no VIDIOC_S_PARM or G_PARM. */
    uint32_t capabilities;
    uint32_t open_errno, set_format_errno, buffers_errno;
    uint32_t is_tegra;
    uint32_t userptr;     /* enum userptr_support */
    uint32_t data_offset; /* Multi-planar devices only. */
    uint32_t plane_count;
    uint32_t first_fps; /* Unless 0, the rate until VIDIOC_S_PARM. */
    uint32_t rate_errno;
    uint32_t start_errno;
    uint32_t starts_late; /* The mode table reaches the sensor only just before the first frame. */
    uint32_t has_modes;   /* As with use_sensor_mode_id, "Sensor Mode" alone decides the size. */
    uint32_t overrides;   /* "Override Enable" starts as 1. */
    uint32_t colorspace, ycbcr_enc, quantization;
};

struct event {
    uint32_t sequence, flags, bytes, error;
    int64_t timestamp_us;
};

extern struct fake {
    struct model model;
    bool is_open, has_buffers, is_streaming, awaits_mode_table;
} fake;

PRINTF_LIKE(1, 2) void trace(const char *format, ...);

uint32_t fake_buffer_type(void);
uint32_t fake_image_bytes(void);

/* Each `answer` returns 0 or an errno, and ENOTTY for a request that is not its own. */
void buffers_reset(void);
int buffers_answer(int fd, uint32_t request, void *argument);

void controls_reset(void);
int controls_answer(uint32_t request, void *argument);
void controls_limit_rate(uint32_t fps);    /* Sets the maximum and the default of "Frame Rate". */
int64_t controls_value(const char *title); /* 0 where the model has no such control. */
