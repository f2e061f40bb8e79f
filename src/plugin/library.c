#include "plugin/library.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"

struct library {
    struct library *next;
    int fd; /* Of the copy. It stays open, since the loader knows the library by this number. */
    struct plugin_file file;
    bool is_script;
    void *handle;
};

static struct library *libraries;

static bool copy_from(int file, struct library *library, struct error *err)
{
    struct stat status;
    if (fstat(file, &status) != 0)
        return error_set_config_errno(err, errno, "cannot read it");
    if (!S_ISREG(status.st_mode))
        return error_set_config(err, "it is no regular file; give the plugin's .so or .py file");
    if (!memory_check((size_t)status.st_size, "a copy of it", err))
        return false;
    if ((library->fd = memfd_create("roicast-plugin", MFD_CLOEXEC)) < 0)
        return error_set_errno(err, errno, "cannot make a copy of it");

    for (ssize_t sent; (sent = sendfile(library->fd, file, NULL, 64 * MIB)) != 0;) {
        if (sent < 0)
            return error_set_config_errno(err, errno, "cannot read it");
        library->file.size += (size_t)sent;
    }
    void *bytes = mmap(NULL, MAX(library->file.size, 1), PROT_READ, MAP_PRIVATE, library->fd, 0);
    library->file.bytes = bytes == MAP_FAILED ? NULL : bytes;
    return library->file.bytes || error_set_errno(err, errno, "cannot read its copy");
}

static bool copy_file(const char *path, struct library *library, struct error *err)
{
    int file = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (file < 0)
        return error_set_config_errno(err, errno, "cannot open it");
    bool is_copied = copy_from(file, library, err);
    close(file);
    return is_copied;
}

/* The loader dies of SIGBUS on a file that ends early, as one does while it is being written. The
 * table of sections comes last in a library. */
static bool check_whole(const struct library *library, struct error *err)
{
    const ElfW(Ehdr) *header = (const void *)library->file.bytes;
    if (library->file.size < sizeof *header || memcmp(header->e_ident, ELFMAG, SELFMAG) != 0)
        return error_set_config(err, "it is no shared library; build the plugin with make, and "
                                     "give its .so file, or give a .py file");
    bool is_native_class = header->e_ehsize == sizeof *header; /* The loader refuses any other. */
    return !is_native_class ||
           header->e_shoff + (size_t)header->e_shnum * header->e_shentsize <= library->file.size ||
           error_set_config(err, "the file is cut short; wait until it is built or copied");
}

static bool open_library(struct library *library, struct error *err)
{
    char name[32];
    snprintf(name, sizeof name, "/proc/self/fd/%d", library->fd);
    if ((library->handle = dlopen(name, RTLD_NOW | RTLD_LOCAL)))
        return true;

    const char *reason = dlerror();
    if (strncmp(reason, name, strlen(name)) == 0)
        reason += strlen(name) + strlen(": ");
    else
        return error_set_config(err, "a library that it needs cannot be loaded: %s", reason);
    /* That is what the loader says of another processor's code. */
    if (strstr(reason, "cannot open shared object file"))
        reason = "it is built for another kind of processor, or /proc is not mounted";
    return error_set_config(err, "cannot load it: %s", reason);
}

static const struct library *find_same(const struct library *wanted)
{
    const struct library *library = libraries;
    while (library &&
           (library->is_script != wanted->is_script || library->file.size != wanted->file.size ||
            memcmp(library->file.bytes, wanted->file.bytes, wanted->file.size) != 0))
        library = library->next;
    return library;
}

static const struct library *load(const char *path, bool is_script, struct error *err)
{
    struct library *library = memory_new(1, sizeof *library, "a plugin", err);
    if (!library)
        return NULL;
    *library = (struct library){.next = libraries, .fd = -1, .is_script = is_script};

    const struct library *same = NULL;
    if (copy_file(path, library, err) && !(same = find_same(library)) &&
        (is_script || (check_whole(library, err) && open_library(library, err))))
        return libraries = library;

    memory_unmap(library->file.bytes, MAX(library->file.size, 1));
    if (library->fd >= 0)
        close(library->fd);
    free(library);
    return same;
}

static bool check_entry(const struct roicast_plugin *entry, struct error *err)
{
    if (!entry)
        return error_set_config(err, "it does not define roicast_plugin; see roicast/plugin.h");
    if (entry->abi != ROICAST_PLUGIN_ABI)
        return error_set_config(err,
                                "it is built for plugin ABI version %u, and this roicast has "
                                "version %d; build it against this roicast's header",
                                entry->abi, ROICAST_PLUGIN_ABI);
    if (entry->size < offsetof(struct roicast_plugin, destroy) + sizeof entry->destroy)
        return error_set_config(err, "set roicast_plugin.size to sizeof(struct roicast_plugin)");
    return (entry->create && entry->measure) ||
           error_set_config(err, "its roicast_plugin needs both create and measure");
}

const struct roicast_plugin *plugin_library_load(const char *path, struct error *err)
{
    const struct library *library = load(path, false, err);
    const struct roicast_plugin *entry = library ? dlsym(library->handle, "roicast_plugin") : NULL;
    if (library && check_entry(entry, err))
        return entry;
    error_prepend(err, "%s", path);
    return NULL;
}

const struct plugin_file *plugin_script_load(const char *path, struct error *err)
{
    const struct library *library = load(path, true, err);
    if (library)
        return &library->file;
    error_prepend(err, "%s", path);
    return NULL;
}
