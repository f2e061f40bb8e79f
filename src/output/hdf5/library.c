#include "output/hdf5/library.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static char reason[256];

/* For a failed system call, the library's text is long and ends with the errno. */
static herr_t note_innermost(unsigned depth, const H5E_error2_t *failure, void *unused)
{
    (void)depth;
    (void)unused;
    const char *text = failure->desc ? failure->desc : "", *number = strstr(text, "errno = ");
    if (!reason[0])
        snprintf(reason, sizeof reason, "%s",
                 number ? strerror((int)strtol(number + strlen("errno = "), NULL, 10)) : text);
    return 0;
}

static herr_t note_failure(hid_t stack, void *unused)
{
    return H5Ewalk2(stack, H5E_WALK_UPWARD, note_innermost, unused);
}

/* The library's clean-up crashes on a file that could not be closed. This must precede every use of
 * the library, and even its constants call it. */
__attribute__((constructor)) static void skip_clean_up(void)
{
    H5dont_atexit();
}

void hdf5_enter(void)
{
    pthread_mutex_lock(&lock);
    H5Eset_auto2(H5E_DEFAULT, note_failure, NULL);
    reason[0] = '\0';
}

bool hdf5_leave(bool is_done, struct error *err)
{
    if (!is_done && err)
        error_set(err, "%s", reason[0] ? reason : strerror(errno));
    H5Eclear2(H5E_DEFAULT);
    pthread_mutex_unlock(&lock);
    return is_done;
}

void hdf5_close(hid_t id)
{
    if (id > 0)
        H5Idec_ref(id);
}

hid_t hdf5_text_type(void)
{
    hid_t type = H5Tcopy(H5T_C_S1);
    if (H5Tset_size(type, H5T_VARIABLE) >= 0 && H5Tset_cset(type, H5T_CSET_UTF8) >= 0)
        return type;
    hdf5_close(type);
    return -1;
}

int hdf5_dims(hid_t dataset, hsize_t dims[HDF5_MAX_AXES])
{
    hid_t space = H5Dget_space(dataset);
    int rank = H5Sget_simple_extent_ndims(space);
    rank = rank >= 1 && rank <= HDF5_MAX_AXES ? H5Sget_simple_extent_dims(space, dims, NULL) : -1;
    hdf5_close(space);
    return rank;
}

static bool transfer(hid_t dataset, hid_t type, hsize_t first, hsize_t count, void *into,
                     const void *from)
{
    hsize_t start[HDF5_MAX_AXES] = {first}, dims[HDF5_MAX_AXES];
    int rank = hdf5_dims(dataset, dims);
    dims[0] = first + count;
    if (rank < 0 || (from && H5Dset_extent(dataset, dims) < 0))
        return false;
    dims[0] = count;
    hid_t in_file = H5Dget_space(dataset), in_memory = H5Screate_simple(rank, dims, NULL);
    bool is_done = H5Sselect_hyperslab(in_file, H5S_SELECT_SET, start, NULL, dims, NULL) >= 0 &&
                   (from ? H5Dwrite(dataset, type, in_memory, in_file, H5P_DEFAULT, from)
                         : H5Dread(dataset, type, in_memory, in_file, H5P_DEFAULT, into)) >= 0;
    hdf5_close(in_memory);
    hdf5_close(in_file);
    return is_done;
}

bool hdf5_read_rows(hid_t dataset, hid_t type, hsize_t first, hsize_t count, void *rows)
{
    return transfer(dataset, type, first, count, rows, NULL);
}

bool hdf5_write_rows(hid_t dataset, hid_t type, hsize_t first, hsize_t count, const void *rows)
{
    return count == 0 || transfer(dataset, type, first, count, NULL, rows);
}
