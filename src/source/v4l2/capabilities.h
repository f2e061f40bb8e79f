/* Describes in words what a V4L2 camera offers, for error messages and for --list-cameras. It
 * changes nothing, and works on a camera that is in use. */
#pragma once

#include <stdio.h>

#include "base/buffer.h"
#include "source/v4l2/node.h"

/* Appends the name of a format, as source.format takes it. */
void capabilities_name_format(uint32_t fourcc, struct buffer *out);

/* Appends all formats, the supported ones first. */
void capabilities_list_formats(const struct node *node, struct buffer *out);

/* Appends a format's sizes, or nothing if the driver does not list them. */
void capabilities_list_sizes(const struct node *node, uint32_t fourcc, bool with_rates,
                             const char *separator, struct buffer *out);

/* Describes the node at `path`, or all nodes if it is NULL. Only the former can fail. */
MUST_USE bool capabilities_list_cameras(const char *path, FILE *out, struct error *err);
