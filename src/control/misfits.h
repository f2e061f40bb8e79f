/* Saved edits of ROIs that do not fit the frames, as after a change of the camera's size. They are
 * set aside with the saved calcs and rules that need them, so that the job can run, and all stay in
 * their file.
 *
 * Threads: one at a time, as for jobs. It may block. */
#pragma once

#include "control/settings.h"
#include "source/source.h"

/* For `settings` whose job has failed with `err`. Returns new settings with fewer edits, for
 * settings_release; if their job fails too, call it again with those. `exempt` is NULL, or one of
 * the settings' edits that is never set aside. NULL means that the failure stands, and `err` still
 * explains it. */
const struct settings *misfits_set_aside(const struct settings *settings,
                                         const struct source_info *info,
                                         const struct config_section *exempt, struct error *err);
