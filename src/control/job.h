/* A job is the settings compiled for the frame's size: a plan, and the expressions on its fields.
 *
 * Threads:   one at a time makes and frees jobs. Any may read them.
 * Ownership: a job holds a reference to the settings that it points into. */
#pragma once

#include "control/settings.h"
#include "pipeline/pipeline.h"

/* Jobs that differ only in their expressions or their reference share one. */
struct shared_plan {
    size_t references;
    struct plan *plan;
    const struct settings *settings;
};

struct job {
    const struct settings *settings;
    struct shared_plan *shared;
    struct reference reference;
    struct program *program;
    struct rules *rules;
    struct derivation *derivation; /* Of the fields that the program and the outputs read. */
    struct wire_layout layout;     /* The program's, with this job's number. */
    bool keeps_plan;               /* It has that of the job before it. */
    bool keeps_fields;             /* And the same [calc] fields too. */
};

struct job_request {
    const struct settings *first;  /* For the pipeline and the outputs. */
    const struct settings *latest; /* For the ROIs, the plugins, the correction and the rules. */
    const struct source_info *info;
    const struct backend *backend; /* NULL if the job is only checked, and will never run. */
    const struct job *previous;    /* NULL for the first. */
    bool has_same_roi_keys;        /* As `previous`, whose plan is then kept if the files agree. */
    bool keeps_plan;               /* That plan is kept, and none of its files is read. */
    enum reference_change reference_change;
};

/* Refuses a ring or an output that cannot take the result. */
MUST_USE struct job *job_compile(const struct job_request *request, struct error *err);

/* The same for a job with no `previous`, but saved edits that do not fit are set aside with a
 * warning. The job's settings are then not the request's. */
MUST_USE struct job *job_compile_first(const struct job_request *request, struct error *err);
void job_destroy(struct job *job); /* Accepts NULL. */

struct pipeline_job job_for_pipeline(const struct job *job);

/* Checks the source without opening a camera. With `compiles` it also checks all that job_compile
 * does, if the frame's size is known; and so it does before a source that is slow to open. */
MUST_USE bool job_check(const struct settings *first, const struct settings *latest, bool compiles,
                        struct error *err);

/* The plan alone, for frames of this kind. */
MUST_USE struct plan *job_compile_plan(const struct settings *settings,
                                       const struct source_info *info, struct plan_target target,
                                       struct error *err);

/* There is no `info` and no job while no camera has been seen. */
struct hello job_hello(const struct settings *settings, const struct backend *backend,
                       const struct source_info *info, const struct job *job);

/* The back end that [pipeline] asks for. Logs the choice. */
MUST_USE struct backend *job_create_backend(const struct pipeline_settings *settings,
                                            struct error *err);
