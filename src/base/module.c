#include "base/module.h"

#include <dlfcn.h>
#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static bool find_file(const char *name, char path[PATH_MAX], struct error *err)
{
    char program[PATH_MAX] = "";
    if (readlink("/proc/self/exe", program, sizeof program - 1) < 0)
        return error_set_errno(err, errno, "cannot look for the %s module", name);

    static const char *const places[] = {"modules", "../lib/roicast"};
    const char *folder = dirname(program);
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        snprintf(path, PATH_MAX, "%s/%s/%s.so", folder, places[i], name);
        if (access(path, F_OK) == 0)
            return true;
    }
    return error_set_config(err,
                            "the %s module is not installed; install the package roicast-%s, or "
                            "build with the libraries that `make list-modules` names",
                            name, name);
}

const void *module_load(const char *name, const char *symbol, struct error *err)
{
    char path[PATH_MAX];
    if (!find_file(name, path, err))
        return NULL;

    void *handle = dlopen(path, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    if (!handle) {
        error_set_config(err,
                         "cannot load the %s module: %s; install it and its libraries again, from "
                         "the same build as roicastd",
                         name, dlerror());
        return NULL;
    }
    const char *build_id = dlsym(handle, "module_build_id");
    const void *found =
        build_id && strcmp(build_id, module_build_id) == 0 ? dlsym(handle, symbol) : NULL;
    dlclose(handle);
    if (!found)
        error_set_config(err, "%s is from another build than roicastd; install both from one build",
                         path);
    return found;
}
