/* A V4L2 capture node: opening it, calling it, and explaining its refusals. */
#pragma once

#include <linux/videodev2.h>
#include <sys/stat.h>

#include "source/source.h"

struct node {
    int fd; /* -1 when closed. */
    const char *path;
    struct v4l2_capability capability;
    uint32_t buffer_type;
    bool is_multiplanar, is_tegra;
    bool has_media_links; /* Its sensor is set up through a media controller, not this node. */
};

/* SOURCE_FAILED means that `path` is no capture node. Close the node whatever the result. */
MUST_USE enum source_result node_open(struct node *node, const char *path, bool loads_plugins,
                                      struct error *err);
/* The same for a caller that will try again: a node that udev is setting up is not there yet. */
MUST_USE enum source_result node_open_awaited(struct node *node, const char *path,
                                              bool loads_plugins, struct error *err);
void node_close(struct node *node);

/* Whether a node that refused an open may just have been plugged in. */
bool node_is_settling(const struct stat *status, time_t now);

/* Returns 0 or an errno. */
int node_ioctl(const struct node *node, unsigned long request, void *argument);

/* A query that fails usually means "there is no such thing". It may also be a transient error of
 * the camera, its bus or the machine. To tell them apart, take a mark before the queries. The
 * second call then returns the errno of this thread's last transient error since the mark, or 0. */
uint32_t node_transient_error_mark(void);
int node_transient_error_since(uint32_t mark);

/* Whether an errno means that the camera is unavailable for now, and not that the request is bad.
 */
bool node_is_unavailable(int errnum);

/* Explains an errno in `err`, with the usual cure, and returns SOURCE_AWAY. `action` completes the
 * words "cannot ...". */
enum source_result node_unavailable(const struct node *node, int errnum, const char *action,
                                    struct error *err);

/* For a step that has filled `err` if it failed. */
static inline enum source_result failed_unless(bool is_ok)
{
    return is_ok ? SOURCE_OK : SOURCE_FAILED;
}
