/* The files that a folder or a pattern names, in natural order: 2 comes before 10. */
#pragma once

#include <glob.h>

#include "base/error.h"

/* All zeros is an empty one. */
struct series {
    glob_t found;
    const char **paths;
    size_t count;
};

/* Whether it is a folder, or has wildcards and is not the name of a file. */
bool series_is_named_by(const char *path);

/* Whether its files are HDF5, and not pictures. */
bool series_has_recordings(const char *path);

/* Any other path is a series of one, and must outlive it. Free it whatever the result. */
MUST_USE bool series_list(struct series *series, const char *path, struct error *err);
void series_free(struct series *series);
