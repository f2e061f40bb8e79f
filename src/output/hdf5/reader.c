/* Reads the raw frames of a recording, and their stamps. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/module.h"
#include "imageio/recording_reader.h"
#include "output/hdf5/library.h"
#include "output/hdf5/superblock.h"

enum { SEQ, TIME, MONO, STAMP_COUNT, STAMPS_AT_ONCE = 1024, TEXT_BYTES = 32 };

/* A flush states the file's size just before it adds the rest of the last chunk. */
enum { UNWRITTEN_BYTES = 2 * HDF5_CHUNK_BYTES };
/* For a bad checksum. The pause doubles from 1 ns, so the default of 100 would never end. */
enum { READ_ATTEMPTS = 28 };

struct recording_file {
    struct recording_header header;
    hid_t id, frames, stamp_sets[STAMP_COUNT];
    uint64_t first_stamp; /* Of those below. */
    int64_t stamps[STAMP_COUNT][STAMPS_AT_ONCE];
};

static bool read_attribute(hid_t object, const char *name, hid_t type, void *value)
{
    hid_t attribute = H5Aopen(object, name, H5P_DEFAULT), space = H5Aget_space(attribute);
    bool is_read = H5Sget_simple_extent_npoints(space) == 1 && H5Aread(attribute, type, value) >= 0;
    hdf5_close(space);
    hdf5_close(attribute);
    return is_read;
}

static bool read_text(hid_t object, const char *name, char text[TEXT_BYTES])
{
    hid_t type = hdf5_text_type();
    char *stored = NULL;
    bool is_read = read_attribute(object, name, type, (void *)&stored) && stored;
    snprintf(text, TEXT_BYTES, "%s", is_read ? stored : "");
    H5free_memory(stored);
    hdf5_close(type);
    return is_read;
}

/* In SWMR mode the library reads zeros past the end of a file. So that mode is only for a file that
 * needs it, and that has the size of its last flush. */
static bool choose_mode(const char *path, unsigned *mode, struct error *err)
{
    struct superblock block;
    struct stat status;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return error_set_config_errno(err, errno, "cannot open it");
    bool is_left_open = superblock_is_left_open(fd, &block);
    bool is_cut = is_left_open && fstat(fd, &status) == 0 &&
                  (uint64_t)status.st_size + UNWRITTEN_BYTES < block.end_address;
    close(fd);
    *mode = H5F_ACC_RDONLY | (is_left_open ? H5F_ACC_SWMR_READ : 0);
    return !is_cut || error_set_config(err, "this recording is cut short");
}

static bool open_file(struct recording_file *file, const char *path, struct error *err)
{
    unsigned mode;
    if (!choose_mode(path, &mode, err))
        return false;
    hdf5_enter();
    hid_t list = H5Pcreate(H5P_FILE_ACCESS);
    H5Pset_metadata_read_attempts(list, READ_ATTEMPTS);
    file->id = H5Fopen(path, mode, list);
    hdf5_close(list);
    if (hdf5_leave(file->id >= 0, err))
        return true;
    err->code = ERROR_CONFIG;
    return error_add_context(err, "it cannot be opened as HDF5");
}

static bool check_contents(const struct recording_file *file, struct error *err)
{
    int64_t version = 0;
    hdf5_enter();
    bool is_ours = H5Aexists(file->id, "hello") > 0 &&
                   read_attribute(file->id, "version", H5T_NATIVE_INT64, &version);
    bool has_frames = hdf5_leave(H5Lexists(file->id, "frames", H5P_DEFAULT) > 0, NULL);
    if (!is_ours)
        return error_set_config(err, "this HDF5 file is no recording of roicast; save its "
                                     "frames as NPY or TIFF");
    if (version != HDF5_FORMAT_VERSION)
        return error_set_config(err, "this recording's version is not %d; install a newer roicast",
                                HDF5_FORMAT_VERSION);
    return has_frames || error_set_config(err, "this recording holds results and no frames; to "
                                               "measure a run again, record it with frames = yes");
}

static bool read_attributes(hid_t frames, struct recording_header *header)
{
    char format[TEXT_BYTES], range[TEXT_BYTES];
    if (!read_attribute(frames, "bits", H5T_NATIVE_UINT32, &header->bits) ||
        !read_attribute(frames, "full_scale", H5T_NATIVE_UINT32, &header->full_scale) ||
        !read_text(frames, "format", format) || !read_text(frames, "color_range", range))
        return false;
    header->format = format_named(format);
    header->range = strcmp(range, "limited") == 0 ? RANGE_LIMITED : RANGE_FULL;
    return header->bits >= 1 && header->bits <= 16 && header->full_scale >= 1 &&
           header->full_scale <= UINT16_MAX;
}

/* /seq first, since the others have at least its rows by then. */
static bool open_datasets(struct recording_file *file)
{
    static const char *const names[STAMP_COUNT] = {"seq", "time_us", "mono_us"};
    struct recording_header *header = &file->header;
    hsize_t dims[HDF5_MAX_AXES];
    header->frame_count = UINT64_MAX;
    for (size_t i = 0; i < STAMP_COUNT; i++) {
        file->stamp_sets[i] = H5Dopen2(file->id, names[i], H5P_DEFAULT);
        if (hdf5_dims(file->stamp_sets[i], dims) != 1)
            return false;
        header->frame_count = MIN(header->frame_count, dims[0]);
    }
    file->frames = H5Dopen2(file->id, "frames", H5P_DEFAULT);
    hid_t type = H5Dget_type(file->frames);
    bool has_bytes = H5Tequal(type, H5T_STD_U8LE) > 0,
         has_words = H5Tequal(type, H5T_STD_U16LE) > 0;
    hdf5_close(type);
    if ((!has_bytes && !has_words) || hdf5_dims(file->frames, dims) != 3 ||
        MIN(dims[1], dims[2]) < 1 || MAX(dims[1], dims[2]) > PLANE_MAX_SIDE)
        return false;
    header->frame_count = MIN(header->frame_count, dims[0]);
    header->plane = plane_make((uint32_t)dims[2], (uint32_t)dims[1], has_bytes ? 1 : 2);
    return read_attributes(file->frames, header);
}

static bool read_header(struct recording_file *file, struct error *err)
{
    hdf5_enter();
    return hdf5_leave(open_datasets(file), NULL) ||
           error_set_config(err, "this recording is damaged: /seq, its times or /frames are "
                                 "not as roicast writes them");
}

static void close_recording(struct recording_file *file)
{
    hdf5_enter();
    for (size_t i = 0; i < STAMP_COUNT; i++)
        hdf5_close(file->stamp_sets[i]);
    hdf5_close(file->frames);
    hdf5_close(file->id);
    hdf5_leave(true, NULL);
    free(file);
}

static struct recording_file *open_recording(const char *path, struct recording_header *header,
                                             struct error *err)
{
    struct recording_file *file = memory_new(1, sizeof *file, "a recording", err);
    if (!file)
        return NULL;
    file->first_stamp = UINT64_MAX;
    if (!open_file(file, path, err) || !check_contents(file, err) || !read_header(file, err)) {
        close_recording(file);
        return NULL;
    }
    *header = file->header;
    return file;
}

static bool read_frame(struct recording_file *file, uint64_t index, uint8_t *pixels,
                       struct stored_stamp *stamp, struct error *err)
{
    uint64_t at = index % STAMPS_AT_ONCE, first = index - at;
    hsize_t count = MIN(STAMPS_AT_ONCE, file->header.frame_count - first);
    bool is_read = true;
    hdf5_enter();
    for (size_t i = 0; is_read && first != file->first_stamp && i < STAMP_COUNT; i++)
        is_read =
            hdf5_read_rows(file->stamp_sets[i], H5T_NATIVE_INT64, first, count, file->stamps[i]);
    file->first_stamp = is_read ? first : UINT64_MAX;
    hid_t type = file->header.plane.sample_bytes == 1 ? H5T_NATIVE_UINT8 : H5T_NATIVE_UINT16;
    is_read = is_read && (!pixels || hdf5_read_rows(file->frames, type, index, 1, pixels));
    *stamp = (struct stored_stamp){(uint64_t)file->stamps[SEQ][at], file->stamps[TIME][at],
                                   file->stamps[MONO][at], true, true};
    return hdf5_leave(is_read, err);
}

MODULE_EXPORT extern const struct recording_reader module_recording_reader;
const struct recording_reader module_recording_reader = {open_recording, read_frame,
                                                         close_recording};
