/* Paths. */
#pragma once

#include <limits.h>
#include <stdbool.h>

/* The same for all paths that name one file, and for no others. It need not exist yet. */
struct path_identity {
    char text[PATH_MAX + 40];
};
struct path_identity path_identify(const char *path);

/* Whether two paths, however they are spelt, name one file. */
bool path_is_same(const char *first, const char *second);
