/* --self-test: every back end of this machine against the scalar reference, and each plugin's CUDA
 * part against its CPU part. */
#pragma once

#include <stdio.h>

#include "control/settings.h"

/* Prints a line for each back end. A machine without an NVIDIA driver skips CUDA; one whose driver
 * is there but does not work fails. Plugins are tested on the ROIs of `settings`. */
bool self_test_run(const struct settings *settings, FILE *out);
