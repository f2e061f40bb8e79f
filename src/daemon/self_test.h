/* --self-test: every back end of this machine against the scalar reference. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

/* Prints a line for each back end. A machine without an NVIDIA driver skips CUDA; one whose driver
 * is there but does not work fails. */
bool self_test_run(FILE *out);
