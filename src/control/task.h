/* A request to look at the configuration or to change it. Either can be slow, so tasks wait in line
 * for a thread of the daemon's. */
#pragma once

#include <stdio.h>
#include <sys/queue.h>

#include "base/buffer.h"
#include "control/reference.h"
#include "measure/roi_section.h"
#include "source/settings.h"

enum task_kind {
    TASK_LOOK,
    TASK_RELOAD,
    TASK_PUT_SECTION,
    TASK_DELETE_SECTION,
    TASK_SET_CONTROL,
    TASK_DISCARD_EDITS, /* That of the named section or control. Without a name, all. */
    TASK_SET_REFERENCE,
    TASK_CLEAR_REFERENCE,
    TASK_FOLLOW_CAMERA /* The same configuration, for a camera that is back at another rate. */
};

enum task_outcome { TASK_DONE, TASK_NOT_FOUND, TASK_REFUSED, TASK_UNAVAILABLE, TASK_FAILED };

/* The configuration as it was last loaded. */
struct loaded {
    const char *name;
    uint32_t layout;
    const struct config *files, *merged; /* Without the saved edits, and with them. */
    const struct source_settings *source;
    void (*print)(const void *settings, FILE *out); /* As --print-config, less secrets. */
    const void *settings;
    const char *restart_needed; /* Names such as source.fps, space-separated. */
    const struct plugin_list *plugins;
    const struct config *edits;
    char *const *misfits; /* As in struct settings. */
    enum reference_source reference;
    bool has_colour; /* The frames do. */
};

struct task {
    STAILQ_ENTRY(task) link;
    enum task_kind kind;
    const struct config_kind *section_kind; /* Of ROIs, calcs or rules. NULL for other tasks. */
    char name[CONFIG_NAME_BYTES + 1];       /* Of the section or the control. */
    struct buffer keys;    /* KEY, NUL, VALUE, NUL, and so on. A control's is `value`. */
    struct buffer picture; /* A new reference, as a PGM. */

    /* Optional, and on that thread. Answers a TASK_LOOK, or a change once it is in force. */
    void (*describe)(struct task *task, const struct loaded *loaded);
    /* On the event loop, once in any case. The task is the caller's again. */
    void (*finish)(struct task *task);

    enum task_outcome outcome;
    struct error error; /* Unless it is done. */
    struct buffer answer;
};

static inline const char *task_section_noun(const struct task *task)
{
    return task->section_kind == &roi_config_kind ? "ROI" : task->section_kind->name;
}

#define task_fail(task, why, ...)                                                                  \
    (error_format(&(task)->error, ERROR_FAILURE, 0, __VA_ARGS__), (task)->outcome = (why),         \
     error_raised())
