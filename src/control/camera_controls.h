/* The part of a configuration change that sets the controls of the running camera. The first two
 * functions set the task's outcome when they fail. */
#pragma once

#include "control/change.h"

/* Carries out a TASK_SET_CONTROL. `is_kept` becomes false for a button, which is not saved. */
MUST_USE bool camera_controls_set_one(struct config_change *change, bool *is_kept);

/* For a reload or discarded edits: applies the [controls] of the newly loaded settings.
 * A camera that is away gets them when it returns. */
MUST_USE bool camera_controls_apply(struct config_change *change);

/* Call it after camera_controls_apply. In `change->controls`, it resets each control that needs a
 * restart to its value at the start, so that a camera that is plugged in again keeps that value. */
MUST_USE bool camera_controls_defer(struct config_change *change, struct error *err);
