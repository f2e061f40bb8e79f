#include "control/state.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/file.h"

/* The name of the instance whose file this is, without .ini; or NULL. */
static char *instance_of(char path[PATH_MAX])
{
    char copy[PATH_MAX], folder[PATH_MAX];
    char *name = basename(path), *extension = strrchr(name, '.');
    snprintf(copy, sizeof copy, "%s", path);
    if (!extension || strcmp(extension, ".ini") != 0 || !realpath(dirname(copy), folder))
        return NULL;
    *extension = '\0';
    return strcmp(folder, "/etc/roicast") == 0 || strcmp(folder, "/usr/local/etc/roicast") == 0
               ? name
               : NULL;
}

void state_default_folder(const char *config_path, char folder[PATH_MAX])
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s", config_path ? config_path : "roicast");
    const char *given = getenv("STATE_DIRECTORY"), *instance = instance_of(path);
    if (given && given[0])
        snprintf(folder, PATH_MAX, "%.*s", (int)strcspn(given, ":"), given);
    else if (instance) /* The units' own. systemd 237 does not set that variable. */
        snprintf(folder, PATH_MAX, "/var/lib/roicast%s%s",
                 strcmp(instance, "roicast") == 0 ? "" : "/",
                 strcmp(instance, "roicast") == 0 ? "" : instance);
    else
        snprintf(folder, PATH_MAX, "%s.state", config_path ? config_path : "roicast");
}

int state_claim_folder(const char *folder, struct error *err)
{
    int failure = file_make_folder(folder);
    int fd = failure ? -1 : open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0) {
        error_set_errno(err, failure ? failure : errno,
                        "name a folder that the daemon may write; it cannot make %s", folder);
        return -1;
    }
    if (flock(fd, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK)
        return fd;
    close(fd);
    error_set(err, "another daemon uses %s; give each its own folder", folder);
    return -1;
}
