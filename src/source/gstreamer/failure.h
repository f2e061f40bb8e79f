/* Puts a pipeline's error into words that name its cause. */
#pragma once

#include "source/gstreamer/receiver.h"

/* The receiver must have an `error`. The code is ERROR_CONFIG if starting again cannot help. */
void failure_describe(const struct receiver *receiver, bool is_film, struct error *err);
