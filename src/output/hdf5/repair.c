#include "output/hdf5/repair.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "output/hdf5/file.h"

static herr_t trim_dataset(hid_t group, const char *name, const H5L_info_t *link, void *rows)
{
    if (link->type != H5L_TYPE_HARD || strcmp(name, "gaps") == 0 || strcmp(name, "events") == 0)
        return 0;
    hid_t object = H5Oopen(group, name, H5P_DEFAULT);
    hsize_t dims[HDF5_MAX_AXES];
    herr_t result = object < 0 ? -1 : 0;
    if (H5Iget_type(object) == H5I_DATASET && hdf5_dims(object, dims) > 0 &&
        dims[0] > *(hsize_t *)rows) {
        dims[0] = *(hsize_t *)rows;
        result = H5Dset_extent(object, dims);
    }
    hdf5_close(object);
    return result;
}

static bool trim_to_seq(const char *path, struct error *err)
{
    hsize_t dims[HDF5_MAX_AXES];
    hdf5_enter();
    hid_t file = H5Fopen(path, H5F_ACC_RDWR, H5P_DEFAULT), seq = H5Dopen2(file, "seq", H5P_DEFAULT);
    bool is_trimmed = hdf5_dims(seq, dims) == 1 &&
                      H5Lvisit(file, H5_INDEX_NAME, H5_ITER_NATIVE, trim_dataset, dims) >= 0;
    hdf5_close(seq);
    return hdf5_leave(H5Fclose(file) >= 0 && is_trimmed, err);
}

/* -1 if it cannot be opened, or a daemon is writing it. */
static int open_if_idle(const char *path, int access)
{
    int fd = open(path, access | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (fd < 0 || !file_is_locked_by_another(fd))
        return fd;
    close(fd);
    return -1;
}

void hdf5_repair_file(const char *path)
{
    struct superblock block;
    struct error err;
    int fd = open_if_idle(path, O_RDWR);
    if (fd < 0)
        return;
    if (file_lock(fd, true) && superblock_is_left_open(fd, &block)) {
        if (!superblock_mark_closed(fd, &block))
            log_error("cannot repair %s: %s", path, strerror(errno));
        else if (!trim_to_seq(path, &err))
            log_warning("repaired %s, but some datasets may be longer than /seq: %s", path,
                        err.text);
        else
            log_info("repaired %s, which was not closed", path);
    }
    close(fd);
}

void hdf5_repair_folder(const char *folder, const char *output_name)
{
    char pattern[CONFIG_NAME_BYTES + 64], path[PATH_MAX + NAME_MAX + 2];
    snprintf(pattern, sizeof pattern, "%s-+([0-9])T+([0-9.])Z.h5?(%s)", output_name,
             HDF5_UNFINISHED);
    DIR *listing = opendir(folder);
    if (!listing)
        return;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        if (fnmatch(pattern, entry->d_name, FNM_EXTMATCH) != 0)
            continue;
        snprintf(path, sizeof path, "%s/%s", folder, entry->d_name);
        if (strcmp(strrchr(path, '.'), HDF5_UNFINISHED) != 0) {
            hdf5_repair_file(path);
            continue;
        }
        int fd = open_if_idle(path, O_RDONLY);
        if (fd >= 0) { /* It has no rows. */
            unlink(path);
            close(fd);
        }
    }
    closedir(listing);
}
