/* A Python plugin's worker: one child process for all the ROIs of a plan that measure the plugin.
 *
 * Order:   create; add each ROI; python_prepare; then any number of batches.
 * Threads: python_start and python_finish are real-time, and belong to the thread that submits
 *          batches. The other calls block. From python_prepare on, a thread of the worker's own
 *          logs for the child, ends it when it overruns, and starts it again. */
#pragma once

#include "plugin/fields.h"
#include "plugin/plugin.h"
#include "roi/tasks.h"

struct python_worker;

/* Starts the interpreter and runs the plugin's file. */
MUST_USE struct python_worker *python_create(const struct plugin *plugin, const struct plan *plan,
                                             struct error *err);
void python_destroy(struct python_worker *worker); /* Accepts NULL. */

/* Makes the trial call, which gives the fields. */
MUST_USE bool python_add_roi(struct python_worker *worker, const char *name, struct box box,
                             const uint8_t *mask, struct plugin_fields *fields, struct error *err);

/* Makes the shared memory and starts the thread, unless that is done. */
MUST_USE bool python_prepare(struct python_worker *worker, struct error *err);

/* The group's tasks are the ROIs, in the order in which they were added. */
void python_start(struct python_worker *worker, const struct task_group *group);
void python_finish(struct python_worker *worker, const struct task_group *group);
