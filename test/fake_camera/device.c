/* Opening, formats and rates. */
#include <dlfcn.h>
#include <libv4l2.h>
#include <limits.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "test/fake_camera/fake.h"

struct fake fake;
static size_t current_format;
static int first_fd; /* Further descriptors come and go without resetting the device. */

/* As an IMX219's: the largest comes first, and two differ only in their rate. */
static const struct {
    uint32_t scale, fps;
} sensor_modes[] = {{2, 21}, {1, 60}, {1, 120}};
static struct model unscaled;

static void enter_mode(void)
{
    size_t mode = MIN((size_t)controls_value("Sensor Mode"), COUNT_OF(sensor_modes) - 1);
    if (!fake.model.has_modes)
        return;
    fake.model.width = unscaled.width * sensor_modes[mode].scale;
    fake.model.height = unscaled.height * sensor_modes[mode].scale;
    fake.model.row_bytes[0] = unscaled.row_bytes[0] * sensor_modes[mode].scale;
    controls_limit_rate(sensor_modes[mode].fps);
}

static FILE *open_real(const char *path, const char *mode)
{
    FILE *(*real)(const char *, const char *) = dlsym(RTLD_NEXT, "fopen");
    return real(path, mode);
}

static FILE *open_own(const char *name, const char *mode)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", getenv("FAKE_CAMERA"), name);
    return open_real(path, mode);
}

/* The two files that tell of a Jetson are the test's. */
FILE *fopen(const char *filename, const char *modes)
{
    const char *slash = strrchr(filename, '/');
    bool is_own = strncmp(filename, "/sys/", 5) == 0 &&
                  (strcmp(slash, "/compatible") == 0 || strcmp(slash, "/offset_ns") == 0);
    return is_own ? open_own(slash + 1, modes) : open_real(filename, modes);
}

void trace(const char *format, ...)
{
    char line[128];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    FILE *file = open_own("trace", "a");
    if (!file)
        abort();
    fprintf(file, "%s\n", line);
    fclose(file);
}

static void open_device(void)
{
    fake = (struct fake){.is_open = true};
    FILE *file = open_own("model", "r");
    if (!file || fread(&fake.model, sizeof fake.model, 1, file) != 1)
        abort();
    fclose(file);
    current_format = 0;
    buffers_reset();
    controls_reset();
    unscaled = fake.model;
    enter_mode();
}

int v4l2_fd_open(int fd, int v4l2_flags)
{
    if (!(v4l2_flags & V4L2_DISABLE_CONVERSION))
        abort();
    trace("plugins");
    return fd;
}

int v4l2_close(int fd)
{
    if (fd == first_fd)
        fake.is_open = false;
    return close(fd);
}

uint32_t fake_buffer_type(void)
{
    return fake.model.capabilities & V4L2_CAP_VIDEO_CAPTURE_MPLANE
               ? V4L2_BUF_TYPE_VIDEO_CAPTURE_MPLANE
               : V4L2_BUF_TYPE_VIDEO_CAPTURE;
}

static uint32_t stride(void)
{
    uint32_t preferred = (uint32_t)controls_value("Preferred Stride");
    return preferred ? preferred : fake.model.row_bytes[current_format] + fake.model.padding;
}

/* With room for chroma, and for a JPEG frame's headers. */
uint32_t fake_image_bytes(void)
{
    return 3 * stride() * fake.model.height + 2048;
}

static int get_format(struct v4l2_format *format)
{
    const struct model *model = &fake.model;
    uint32_t fourcc = model->formats[current_format];
    if (format->type == V4L2_BUF_TYPE_VIDEO_CAPTURE)
        format->fmt.pix = (struct v4l2_pix_format){.width = model->width,
                                                   .height = model->height,
                                                   .pixelformat = fourcc,
                                                   .colorspace = model->colorspace,
                                                   .ycbcr_enc = model->ycbcr_enc,
                                                   .quantization = model->quantization,
                                                   .bytesperline = stride(),
                                                   .sizeimage = fake_image_bytes()};
    else
        format->fmt.pix_mp = (struct v4l2_pix_format_mplane){
            .width = model->width,
            .height = model->height,
            .pixelformat = fourcc,
            .colorspace = model->colorspace,
            .ycbcr_enc = (uint8_t)model->ycbcr_enc,
            .quantization = (uint8_t)model->quantization,
            .num_planes = (uint8_t)model->plane_count,
            .plane_fmt = {{.bytesperline = stride(), .sizeimage = fake_image_bytes()}}};
    return format->type == fake_buffer_type() ? 0 : EINVAL;
}

static int set_format(struct v4l2_format *format)
{
    if (fake.has_buffers || fake.model.set_format_errno)
        return fake.has_buffers ? EBUSY : (int)fake.model.set_format_errno;
    current_format = format->fmt.pix.pixelformat == fake.model.formats[1];
    enter_mode();
    trace("format");
    return get_format(format);
}

static int list_size(struct v4l2_frmsizeenum *entry)
{
    entry->type = V4L2_FRMSIZE_TYPE_DISCRETE;
    if (entry->index >= (fake.model.has_modes ? COUNT_OF(sensor_modes) : 2))
        return EINVAL;
    uint32_t scale = fake.model.has_modes ? sensor_modes[entry->index].scale : entry->index + 1;
    entry->discrete =
        (struct v4l2_frmsize_discrete){unscaled.width * scale, unscaled.height * scale};
    return 0;
}

static int list_rate(struct v4l2_frmivalenum *entry)
{
    entry->type = V4L2_FRMIVAL_TYPE_DISCRETE;
    entry->discrete = (struct v4l2_fract){entry->index + 1, fake.model.fps};
    return entry->index < 2 && fake.model.fps > 0 ? 0 : EINVAL;
}

static int answer(int fd, uint32_t request, void *argument)
{
    struct v4l2_capability *capability = argument;
    struct v4l2_fmtdesc *entry = argument;

    switch (request) {
    case VIDIOC_QUERYCAP:
        *capability = (struct v4l2_capability){
            .card = "Fake",
            .bus_info = "test",
            .capabilities = V4L2_CAP_VIDEO_CAPTURE | V4L2_CAP_STREAMING | V4L2_CAP_DEVICE_CAPS,
            .device_caps = fake.model.capabilities};
        snprintf((char *)capability->driver, sizeof capability->driver, "%s",
                 fake.model.is_tegra ? "tegra-video" : "fake");
        return (int)fake.model.open_errno;
    case VIDIOC_ENUM_FMT:
        entry->pixelformat = fake.model.formats[entry->index % 2];
        return entry->index < 2 && entry->type == fake_buffer_type() ? 0 : EINVAL;
    case VIDIOC_ENUM_FRAMESIZES:
        return list_size(argument);
    case VIDIOC_ENUM_FRAMEINTERVALS:
        return list_rate(argument);
    case VIDIOC_G_FMT:
        return get_format(argument);
    case VIDIOC_S_FMT:
        return set_format(argument);
    case VIDIOC_S_PARM:
    case VIDIOC_G_PARM:
        if (request == VIDIOC_S_PARM)
            fake.model.first_fps = 0;
        ((struct v4l2_streamparm *)argument)->parm.capture.timeperframe =
            (struct v4l2_fract){1, fake.model.first_fps ? fake.model.first_fps : fake.model.fps};
        return fake.model.fps > 0 ? (int)fake.model.rate_errno : ENOTTY;
    default: {
        int failure = buffers_answer(fd, request, argument);
        return failure == ENOTTY ? controls_answer(request, argument) : failure;
    }
    }
}

int v4l2_ioctl(int fd, unsigned long request, ...)
{
    if (!fake.is_open) {
        first_fd = fd;
        open_device();
    }
    va_list arguments;
    va_start(arguments, request);
    errno = answer(fd, (uint32_t)request, va_arg(arguments, void *));
    va_end(arguments);
    return errno ? -1 : 0;
}
