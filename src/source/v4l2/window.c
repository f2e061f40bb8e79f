#include "source/v4l2/window.h"

#include <errno.h>
#include <string.h>

#include "base/log.h"

#define RECT_FORMAT "%d, %d, %u, %u"
#define SHOW_RECT(rect) (rect).left, (rect).top, (rect).width, (rect).height

static bool is_same(struct v4l2_rect a, struct v4l2_rect b)
{
    return memcmp(&a, &b, sizeof a) == 0;
}

static int exchange(const struct node *node, bool sets, uint32_t target, struct v4l2_rect *rect)
{
    unsigned long request = sets ? VIDIOC_S_SELECTION : VIDIOC_G_SELECTION;
    struct v4l2_selection selection = {
        .type = V4L2_BUF_TYPE_VIDEO_CAPTURE, .target = target, .r = *rect};
    int failure = node_ioctl(node, request, &selection);
    if (failure == EINVAL && node->is_multiplanar) { /* Before Linux 4.13, drivers disagree. */
        selection.type = node->buffer_type;
        failure = node_ioctl(node, request, &selection);
    }

    struct v4l2_crop older = {.type = node->buffer_type, .c = selection.r};
    if (failure == ENOTTY && target == V4L2_SEL_TGT_CROP)
        failure = node_ioctl(node, sets ? VIDIOC_S_CROP : VIDIOC_G_CROP, &older);
    *rect = older.c;
    return failure;
}

int window_get(const struct node *node, uint32_t target, struct v4l2_rect *rect)
{
    *rect = (struct v4l2_rect){0};
    return exchange(node, false, target, rect);
}

int window_set(const struct node *node, uint32_t target, struct v4l2_rect rect)
{
    return exchange(node, true, target, &rect);
}

/* False also where the driver has no such rectangle. */
static bool differs(const struct node *node, uint32_t target, struct v4l2_rect wanted,
                    struct v4l2_rect *actual)
{
    return !window_get(node, target, actual) && actual->width > 0 && !is_same(*actual, wanted);
}

void window_ensure(const struct node *node, uint32_t target, struct v4l2_rect rect)
{
    struct v4l2_rect actual;
    if (rect.width > 0 && differs(node, target, rect, &actual))
        window_set(node, target, rect);
}

struct v4l2_rect window_of_crop(const struct source_crop *crop)
{
    return (struct v4l2_rect){crop->x, crop->y, crop->size.width, crop->size.height};
}

static bool check_crop(const struct node *node, const struct source_settings *settings,
                       struct error *err)
{
    struct v4l2_rect granted, bounds, wanted = window_of_crop(&settings->crop);
    if (wanted.width == 0) {
        if (!window_get(node, V4L2_SEL_TGT_CROP_DEFAULT, &bounds) &&
            differs(node, V4L2_SEL_TGT_CROP, bounds, &granted))
            log_once(LOG_LEVEL_WARNING,
                     "%s reads only " RECT_FORMAT " of " RECT_FORMAT "; set source.crop to choose",
                     node->path, SHOW_RECT(granted), SHOW_RECT(bounds));
        return true;
    }
    if (window_get(node, V4L2_SEL_TGT_CROP, &granted))
        return config_fail(err, settings->section, "crop",
                           "%s cannot crop; remove the key, and measure a part with an ROI",
                           node->path);
    if (is_same(granted, wanted))
        return true;

    char sensor[96] = "";
    if (!window_get(node, V4L2_SEL_TGT_CROP_BOUNDS, &bounds))
        snprintf(sensor, sizeof sensor, ", within " RECT_FORMAT, SHOW_RECT(bounds));
    return config_fail(err, settings->section, "crop",
                       "%s does not grant this; the nearest that it offers is " RECT_FORMAT "%s",
                       node->path, SHOW_RECT(granted), sensor);
}

bool window_check(const struct node *node, const struct source_settings *settings,
                  const struct layout *layout, struct error *err)
{
    struct v4l2_rect filled;
    if (!check_crop(node, settings, err))
        return false;
    if (differs(node, V4L2_SEL_TGT_COMPOSE, window_of_frame(layout), &filled))
        log_once(LOG_LEVEL_WARNING,
                 "%s puts its picture only into " RECT_FORMAT
                 " of the %ux%u frame; set source.size",
                 node->path, SHOW_RECT(filled), layout->pixels.width, layout->pixels.height);
    return true;
}
