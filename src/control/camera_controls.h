/* The part of a change that sets the controls of the running camera. On failure, the task has its
 * outcome. */
#pragma once

#include "control/change.h"

/* A TASK_SET_CONTROL. `is_kept` becomes false for a button, which is not saved. */
MUST_USE bool camera_controls_set_one(struct config_change *change, bool *is_kept);

/* Once the settings are loaded: brings the camera to their [controls], if the task is about those.
 * A camera that is away gets them when it returns. */
MUST_USE bool camera_controls_apply(struct config_change *change);

/* After the last. Gives the controls that wait for a restart their first values in
 * `change->controls`, so that a camera that is plugged in again does not get the new ones. */
MUST_USE bool camera_controls_defer(struct config_change *change, struct error *err);
