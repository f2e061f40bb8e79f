/* The saved edits: an INI file of [roi], [calc], [rule] and [controls] sections, which the daemon
 * writes itself and lays over the user's files. A named section replaces the files' as a whole, so
 * that it makes sense whatever becomes of them. */
#pragma once

#include "control/task.h"

/* From the file, where a missing one is no edits. With `text`, from that instead; reading changes
 * it. */
MUST_USE struct config *edits_read(const char *path, struct buffer *text, struct error *err);

bool edits_are_empty(const struct config *edits);

/* Leaves out the sections that have a text in `misfits`, which has a place for each or is NULL. */
MUST_USE bool edits_apply(const struct config *edits, char *const *misfits, const char *path,
                          struct config *config, struct error *err);

/* The file's text once the task is done; empty if no edit is left. On failure, fills the task's
 * outcome. `files` is the user's configuration. */
MUST_USE bool edits_write(const struct config *edits, const struct config *files, struct task *task,
                          struct buffer *text);

/* In one step. Empty text removes the file. */
MUST_USE bool edits_save(const char *path, const char *text, struct error *err);
