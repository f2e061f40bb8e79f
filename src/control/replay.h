/* --replay: turns a job's configuration into one that measures a file, and leaves alone all that
 * the same job's running daemon has. What the command line asks for stays.
 *
 * The layers are the files, the early -s options, the saved edits and the late -s options. */
#pragma once

#include "config/document.h"

/* Whether this -s option is for a section that a saved edit could replace. */
bool replay_is_late_option(const char *option);

/* Call it after the early options. Makes `path` the source, and takes away the job's outputs, HTTP
 * server, trace and claims on the CPUs. */
MUST_USE bool replay_detach(struct config *config, const char *path, struct error *err);

/* Call it after the late options. Takes away the job's clips. */
MUST_USE bool replay_drop_clips(struct config *config, struct error *err);
