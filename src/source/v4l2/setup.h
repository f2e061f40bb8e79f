/* Bringing an open camera to the state that the configuration asks for, and checking that it got
 * there. */
#pragma once

#include "source/v4l2/format.h"

/* `before`, unless NULL, is what this camera delivered earlier in the run: it is asked for that
 * again. `fps` becomes the granted rate, or 0 if the driver does not say. */
MUST_USE enum source_result setup_camera(const struct node *node,
                                         const struct source_settings *settings,
                                         const struct source_info *before, struct layout *layout,
                                         double *fps, struct error *err);
