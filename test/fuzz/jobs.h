/* For the targets that load whole configurations. */
#pragma once

#include "control/job.h"

extern const struct source_type source_synthetic;

/* Once, first. Quietens the log and makes the pictures that the seeds name, of 64x48 pixels. */
void jobs_prepare_folder(void);

/* As a reload does, so that no state folder is looked for. Free `settings` whatever the result. */
MUST_USE bool jobs_load(const struct settings_input *input, struct settings *settings,
                        struct error *err);

/* As --check does, but a camera's frame, or a large one, is taken to be small. */
MUST_USE bool jobs_check(const struct settings *settings, struct error *err);
