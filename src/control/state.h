/* The folder in which the daemon keeps its token and the saved edits. */
#pragma once

#include <limits.h>

#include "base/error.h"

/* Where `state_dir` is if it is not given. It does not depend on the working directory where there
 * is a file, so that --print-config finds the edits of the daemon that runs on that file. */
void state_default_folder(const char *config_path, char folder[PATH_MAX]);

/* Makes the folder, and keeps other daemons out of it until the descriptor is closed. -1 on
 * failure. */
MUST_USE int state_claim_folder(const char *folder, struct error *err);
