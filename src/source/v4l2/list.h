/* --list-cameras. It changes nothing, and works on a camera that is in use. */
#pragma once

#include <stdio.h>

#include "base/error.h"

/* Lists the node at `path`, which may fail, or with NULL all that there are. */
MUST_USE bool list_cameras(const char *path, FILE *out, struct error *err);
