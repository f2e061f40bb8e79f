/* The running daemon: the event loop that joins the pipeline to the outputs. */
#pragma once

#include "daemon/settings.h"

/* Runs until the source ends, a signal comes or something fails. Logs any failure, and returns
 * the exit status. */
int loop_run(const struct options *options, const struct settings *settings);
