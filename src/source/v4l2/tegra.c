#include "source/v4l2/tegra.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/clock.h"
#include "base/log.h"
#include "source/v4l2/controls.h"

enum { CHIP_NANO = 210, CHIP_TX2 = 186 };

/* Ends the text with a NUL. A file that the board lacks or hides reads as empty. */
static bool read_small_file(const char *path, char *text, size_t size, size_t *length,
                            struct error *err)
{
    FILE *file = fopen(path, "re");
    if (!file && (errno == ENOMEM || errno == EMFILE || errno == ENFILE))
        return error_set_errno(err, errno, "cannot open %s", path);
    *length = file ? fread(text, 1, size - 1, file) : 0;
    text[*length] = '\0';
    if (file)
        fclose(file);
    return true;
}

bool tegra_identify(struct tegra *tegra, struct error *err)
{
    static const char prefix[] = "nvidia,tegra";
    *tegra = (struct tegra){0};
    char text[1024];
    size_t length;
    if (!read_small_file("/sys/firmware/devicetree/base/compatible", text, sizeof text, &length,
                         err))
        return false;
    for (const char *name = text; name < text + length && !tegra->chip; name += strlen(name) + 1) {
        if (strncmp(name, prefix, strlen(prefix)) == 0)
            tegra->chip = (unsigned)strtoul(name + strlen(prefix), NULL, 10);
    }

    /* From L4T 36 on, the file is gone. */
    if (!read_small_file("/sys/devices/system/clocksource/clocksource0/offset_ns", text,
                         sizeof text, &length, err))
        return false;
    tegra->has_offset = length > 0;
    tegra->offset_ns = strtoll(text, NULL, 10);
    return true;
}

static void set_if_there(const struct node *node, const char *name, int64_t value)
{
    struct control control;
    if (control_find(node, name, &control))
        control_set(node, &control, &value);
}

void tegra_prepare(const struct node *node)
{
    set_if_there(node, "bypass_mode", 0); /* Argus leaves it at 1, and then no frame arrives. */
    set_if_there(node, "preferred_stride", 0);
}

void tegra_prefer_stride(const struct node *node, uint32_t stride)
{
    set_if_there(node, "preferred_stride", stride);
}

bool tegra_is_rate_given(const struct source_settings *settings)
{
    return settings->fps > 0 || config_is_given(settings->controls, "frame_rate");
}

int64_t tegra_mode(const struct node *node)
{
    struct control control;
    int64_t mode;
    return control_find(node, "sensor_mode", &control) && !control_get(node, &control, &mode) ? mode
                                                                                              : -1;
}

void tegra_set_mode(const struct node *node, int64_t mode)
{
    if (mode >= 0)
        set_if_there(node, "sensor_mode", mode);
}

bool tegra_mode_has_size(const struct node *node, int64_t mode, uint32_t fourcc,
                         struct config_size size)
{
    struct v4l2_frmsizeenum entry = {.index = (uint32_t)mode, .pixel_format = fourcc};
    return !node_ioctl(node, VIDIOC_ENUM_FRAMESIZES, &entry) &&
           entry.type == V4L2_FRMSIZE_TYPE_DISCRETE && entry.discrete.width == size.width &&
           entry.discrete.height == size.height;
}

int64_t tegra_timeout_ns(const struct tegra *tegra)
{
    bool is_older = tegra->chip == CHIP_NANO || tegra->chip == CHIP_TX2 || tegra->chip == 0;
    return (is_older ? 190 : 2400) * NS_PER_MS; /* Of 200 and 2,500 ms. */
}

uint32_t tegra_shift(const struct tegra *tegra, const struct pixel_format *format)
{
    if (format->packing != PACKING_WORDS || format->bits == 16 || tegra->chip == CHIP_NANO)
        return 0;
    if (tegra->chip == 0) {
        log_once(LOG_LEVEL_WARNING, "cannot tell which Jetson this is, so samples are not shifted; "
                                    "set source.shift");
        return 0;
    }
    return (tegra->chip == CHIP_TX2 ? 14U : 16U) - format->bits;
}

/* The kernel passes on only a value that differs from the last, so this first writes a neighbouring
 * value. `value` is read from the camera unless `is_known`. Returns 0 or an errno. */
static int write_again(const struct node *node, const char *name, int64_t *value, bool *is_known)
{
    struct control control;
    uint32_t mark = node_transient_error_mark();
    if (!control_find(node, name, &control) || (!*is_known && control_get(node, &control, value)))
        return node_transient_error_since(mark);
    *is_known = true;
    int64_t step = (int64_t)MAX(control.query.step, 1), wanted = *value;
    int64_t neighbour = wanted > control.query.minimum ? wanted - step : wanted + step;
    control_set(node, &control, &neighbour);
    int failure = control_set(node, &control, &wanted);
    return failure ? failure : node_transient_error_since(mark);
}

static void rewrite(const struct node *node, const char *name)
{
    int64_t value;
    bool is_known = false;
    int failure = write_again(node, name, &value, &is_known);
    if (failure)
        failure = write_again(node, name, &value, &is_known);
    if (failure)
        log_once(LOG_LEVEL_WARNING, "%s: the running sensor does not take %s: %s", node->path, name,
                 strerror(failure));
}

void tegra_rewrite_controls(const struct node *node, const struct source_settings *settings)
{
    /* Writes to these succeed without reaching a sensor that is powered off. The rate comes first,
     * since it limits the exposure. */
    if (tegra_is_rate_given(settings))
        rewrite(node, "frame_rate");
    if (config_is_given(settings->controls, "exposure"))
        rewrite(node, "exposure");
    if (config_is_given(settings->controls, "gain"))
        rewrite(node, "gain");
}

int64_t tegra_now_ns(const struct tegra *tegra)
{
    bool timestamps_by_counter = tegra->chip != CHIP_NANO;
#ifdef __aarch64__
    if (timestamps_by_counter && !tegra->has_offset) {
        uint64_t ticks, hertz;
        __asm__ volatile("isb; mrs %0, cntvct_el0; mrs %1, cntfrq_el0" : "=r"(ticks), "=r"(hertz));
        if (hertz > 0)
            return (int64_t)((unsigned __int128)ticks * NS_PER_S / hertz);
    }
#endif
    struct timespec raw;
    clock_gettime(CLOCK_MONOTONIC_RAW, &raw);
    return raw.tv_sec * NS_PER_S + raw.tv_nsec + (timestamps_by_counter ? tegra->offset_ns : 0);
}
