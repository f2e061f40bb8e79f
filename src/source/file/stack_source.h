/* The part of the file source that reads pictures: one, a stack, or a series of files. */
#pragma once

#include "source/source.h"

/* As a source_type's `open`. It sets the source's `delegate`. */
MUST_USE enum source_result stack_source_open(const struct source_settings *settings,
                                              struct source **opened, struct error *err);
