#include "base/path.h"

#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

struct identity {
    struct stat status;  /* Of the file, or of its folder if there is no file. */
    const char *missing; /* Then the file's name; otherwise empty. */
};

static bool identify(const char *path, struct identity *identity)
{
    identity->missing = "";
    if (stat(path, &identity->status) == 0)
        return true;

    char copy[PATH_MAX];
    snprintf(copy, sizeof copy, "%s", path);
    const char *slash = strrchr(path, '/');
    identity->missing = slash ? slash + 1 : path;
    return stat(dirname(copy), &identity->status) == 0;
}

bool path_is_same(const char *first, const char *second)
{
    struct identity a, b;
    if (strcmp(first, second) == 0)
        return true;
    return identify(first, &a) && identify(second, &b) && a.status.st_dev == b.status.st_dev &&
           a.status.st_ino == b.status.st_ino && strcmp(a.missing, b.missing) == 0;
}
