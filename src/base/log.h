/* The log, on standard error.
 *
 * Threads:   any. Between log_start and log_stop a line is queued for a thread of its own, so
 *            logging neither blocks nor allocates. Outside that time it is written at once.
 * When full: the line is dropped, and the number dropped is logged later. */
#pragma once

#include "base/error.h"

enum log_level { LOG_LEVEL_ERROR, LOG_LEVEL_WARNING, LOG_LEVEL_INFO, LOG_LEVEL_DEBUG };

void log_set_level(enum log_level level);

/* From now on each line starts with its syslog priority, as the journal reads it. */
void log_mark_priorities(void);

/* Call these two from one thread, while no other logs. */
MUST_USE bool log_start(struct error *err);
void log_stop(void); /* Gives a blocked standard error one second. */

PRINTF_LIKE(2, 3) void log_line(enum log_level level, const char *format, ...);

/* For what would recur with every attempt: leaves out a line that it has logged lately. */
PRINTF_LIKE(2, 3) void log_once(enum log_level level, const char *format, ...);

/* For a terminal: shows this in its last line, until any other line takes its place. */
void log_progress(const char *text);

/* Logs the error that ends the program, for which room is kept. A configuration error keeps
 * FILE:LINE at the start of its line, where editors look for it. */
void log_fatal(const struct error *err);

#define log_error(...) log_line(LOG_LEVEL_ERROR, __VA_ARGS__)
#define log_warning(...) log_line(LOG_LEVEL_WARNING, __VA_ARGS__)
#define log_info(...) log_line(LOG_LEVEL_INFO, __VA_ARGS__)
#define log_debug(...) log_line(LOG_LEVEL_DEBUG, __VA_ARGS__)
