/* One change of the configuration, as far as it is made away from the event loop: reading,
 * checking, compiling, preparing the pipeline, setting controls and saving. It is all or nothing.
 *
 * Threads: any one. Every call may block. */
#pragma once

#include "control/job.h"
#include "control/task.h"
#include "source/controls.h"

/* What is in force. */
struct active_config {
    const struct settings_input *input;
    const struct settings *first; /* As started, which the source and the outputs keep to. */
    struct pipeline *pipeline;
    const struct backend *backend;
    const struct settings *latest; /* As last loaded. */
    struct job *job;               /* This and the next are zeros until a camera has been seen. */
    struct source_info info;
    struct buffer restart_needed; /* Names such as source.fps, each after a space. */
    SSL_CTX *tls;                 /* For new HTTPS connections. NULL for plain HTTP. */
};

/* Fill the first two members, with zeros after them. */
struct config_change {
    struct task *task;
    const struct active_config *active;

    /* Once the change is in force, these two are the ones that it replaced. */
    const struct settings *settings; /* NULL if there is nothing to take up. */
    struct job *job;                 /* NULL if the one in force will do. */
    struct config *controls;         /* For the capture thread. */
    struct buffer restart_needed;
    SSL_CTX *tls; /* NULL if the one in force stays. */
    bool is_saved, has_asked_controls;
    struct control_handle *camera; /* NULL unless its controls were opened. */
};

/* The task's outcome says how it went. */
void config_change_prepare(struct config_change *change);

/* Takes back what config_change_prepare did to the camera and the disk, whether or not it
 * succeeded. */
void config_change_undo(struct config_change *change);

/* Frees what has not been taken out of it. */
void config_change_free(struct config_change *change);
