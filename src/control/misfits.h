/* Saved edits of ROIs that do not fit the frames, as after a change of the camera's size. They are
 * set aside, so that the job can run, and stay in their file.
 *
 * Threads: one at a time, as for jobs. It may block. */
#pragma once

#include "control/settings.h"
#include "source/source.h"

/* For `settings` whose job has failed with `err`. Returns new settings without the edits that do
 * not fit, for settings_release. The ROI named `exempt` is never set aside. NULL means that the
 * failure stands, and `err` still explains it. */
const struct settings *misfits_set_aside(const struct settings *settings,
                                         const struct source_info *info, const char *exempt,
                                         struct error *err);
