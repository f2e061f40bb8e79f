/* One run of the daemon: makes its parts, joins them to the event loop, and takes them apart. */
#pragma once

#include "control/settings.h"

/* Runs until the source ends, a signal comes or something fails. Logs any failure, and returns
 * the exit status. */
int run_daemon(const struct settings_input *input, const struct settings *settings);
