/* Where the settings meet the frames: the checks and the plan that need the frame's size. */
#pragma once

#include "alarm/rules.h"
#include "control/settings.h"
#include "roi/backend.h"
#include "source/source.h"
#include "wire/message.h"

/* What a reload replaces between two frames. All zeros is none. */
struct job {
    struct plan *plan;
    struct rules *rules;
    bool has_same_rois; /* As the job before it. */
};

/* Compiles the ROIs and the rules as the layout after that of `previous`, and refuses a ring or an
 * output that cannot take the result. On failure there is nothing to free. */
MUST_USE bool job_compile(const struct settings *settings, const struct source_info *info,
                          struct job previous, struct job *job, struct error *err);
void job_free(struct job *job); /* Leaves zeros. */

/* Checks the source without opening a camera; with `compiles`, also all that job_compile does, as
 * far as the frame's size is known. It does that too before a source that is slow to open. */
MUST_USE bool job_check(const struct settings *settings, bool compiles, struct error *err);

/* There is no `info` and no job while no camera has been seen. */
struct hello job_hello(const struct settings *settings, const struct backend *backend,
                       const struct source_info *info, struct job job);

/* The back end that [pipeline] asks for. Logs the choice. */
MUST_USE struct backend *job_create_backend(const struct pipeline_settings *settings,
                                            struct error *err);
