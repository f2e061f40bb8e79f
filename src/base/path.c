#include "base/path.h"

#include <libgen.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

/* The device and inode of the file; or those of its folder, and its name; or else just its path. */
struct path_identity path_identify(const char *path)
{
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s", path);
    const char *slash = strrchr(path, '/');

    struct path_identity identity;
    struct stat status;
    bool exists = stat(path, &status) == 0;
    if (!exists && stat(dirname(folder), &status) != 0)
        snprintf(identity.text, sizeof identity.text, "?%s", path);
    else
        snprintf(identity.text, sizeof identity.text, "%jx %jx %s", (uintmax_t)status.st_dev,
                 (uintmax_t)status.st_ino,
                 exists  ? ""
                 : slash ? slash + 1
                         : path);
    return identity;
}

bool path_is_same(const char *first, const char *second)
{
    return strcmp(first, second) == 0 ||
           strcmp(path_identify(first).text, path_identify(second).text) == 0;
}
