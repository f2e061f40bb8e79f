/* Where the settings meet the frames: the checks and the plan that need the frame's size. */
#pragma once

#include "daemon/settings.h"
#include "roi/backend.h"
#include "source/source.h"
#include "wire/message.h"

/* Compiles the ROIs as layout `number`, and refuses a ring or an output that cannot take the
 * result. */
MUST_USE struct plan *job_compile(const struct settings *settings, const struct source_info *info,
                                  uint32_t number, struct error *err);

/* Checks the source without opening a camera; with `compiles`, also all that job_compile does, as
 * far as the frame's size is known. */
MUST_USE bool job_check(const struct settings *settings, bool compiles, struct error *err);

/* `info` and `plan` are NULL while no camera has been seen. */
struct hello job_hello(const struct settings *settings, const struct backend *backend,
                       const struct source_info *info, const struct plan *plan);

/* The back end that [pipeline] asks for. Logs the choice. */
MUST_USE struct backend *job_create_backend(const struct pipeline_settings *settings,
                                            struct error *err);
