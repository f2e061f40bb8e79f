/* A camera's frame rate. */
#pragma once

#include "source/v4l2/node.h"

/* Asks for the nearest rate that the camera has. Returns that, or 0 if it takes none. */
double rate_set(const struct node *node, double fps);

/* 0 if the driver does not say. */
double rate_get(const struct node *node);
