/* Files and paths: complete writes, small files that survive a crash, and whether two paths name
 * one file. Every call may block. Those that return an int return 0 or an errno. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>
#include <sys/uio.h>

/* Makes the folder and its parents, unless they exist. */
int file_make_folder(const char *path);

/* Whether files could be made in it, or it could be made itself. Changes nothing. */
int file_check_folder(const char *path);

/* Replaces the contents atomically, also across a loss of power. It writes PATH.new and renames
 * it, so only one process may do this to a path. */
int file_replace(const char *path, const char *text, mode_t mode);

/* The two halves of that, for contents that are checked in between, at file_staged_path. */
int file_stage(const char *path, const void *bytes, size_t size, mode_t mode);
int file_commit(const char *path);

struct staged_path {
    char text[PATH_MAX + 32];
};
struct staged_path file_staged_path(const char *path);

int file_remove(const char *path); /* Accepts one that is not there. */

/* Writes every part, also to a descriptor that someone else made non-blocking. Changes `parts`.
 * Returns 0 or an errno; either way `written` is the number of bytes that went out. */
int io_write_all(int fd, struct iovec *parts, size_t count, size_t *written);

/* Tells other daemons that this one writes to a regular file, until `fd` is closed. False if one
 * of them has it too, and either wants it alone. A file system without locks refuses nobody. */
bool file_lock(int fd, bool is_exclusive);
void file_unlock(int fd);
bool file_is_locked_by_another(int fd);

/* The same for all paths that name one file, and for no others. It need not exist yet. */
struct path_identity {
    char text[PATH_MAX + 40];
};
struct path_identity path_identify(const char *path);

/* Whether two paths, however they are spelt, name one file. */
bool path_is_same(const char *first, const char *second);
