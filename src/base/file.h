/* Small files that must survive a crash. Each call blocks, and returns 0 or an errno. */
#pragma once

#include <sys/types.h>

/* With its parents, unless it is there. */
int file_make_folder(const char *path);

/* Whether files could be made in it, or it could be made itself. Changes nothing. */
int file_check_folder(const char *path);

/* Afterwards, also after a loss of power, the file has all of `text` or all that it had. PATH.new
 * is used meanwhile, so only one process may do this to a path. */
int file_replace(const char *path, const char *text, mode_t mode);

int file_remove(const char *path); /* Accepts one that is not there. */
