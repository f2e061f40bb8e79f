/* What a camera offers, in words, for errors and for --list-cameras. */
#pragma once

#include "base/buffer.h"
#include "source/v4l2/node.h"

/* The fourcc of the camera's format number `index`, or 0 past the end. */
uint32_t offers_format_at(const struct node *node, uint32_t index);

/* As source.format takes it. */
void offers_name_format(uint32_t fourcc, struct buffer *out);

/* Those that can be read come first. */
void offers_list_formats(const struct node *node, struct buffer *out);

/* Adds nothing if the driver does not say. */
void offers_list_sizes(const struct node *node, uint32_t fourcc, bool with_rates,
                       const char *separator, struct buffer *out);
