/* Applying the [controls] section to a camera. */
#pragma once

#include "source/v4l2/node.h"

/* In written order. With `only`, just the control of that name, if the section gives it. */
MUST_USE enum source_result controls_apply(const struct node *node,
                                           const struct config_section *section, const char *only,
                                           struct error *err);

/* The error has no place. */
MUST_USE enum source_result controls_apply_one(const struct node *node, const char *name,
                                               const char *text, struct error *err);
