#include "output/hdf5/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"

/* The first format that can be read while it is written. */
#if H5_VERSION_GE(1, 10, 2)
#define FILE_FORMAT H5F_LIBVER_V110
#else
#define FILE_FORMAT H5F_LIBVER_LATEST
#endif

enum { PAGE_BYTES = 4096, ALIGNED_FROM_BYTES = 65536 };

struct table {
    hid_t dataset, type;
    hsize_t rows;
};

struct hdf5_file {
    const struct schema *schema;
    size_t chunk_bytes;
    hid_t id;
    int fd; /* The library's. */
    struct table frames, gaps, events;
    struct buffer gathered;
    hsize_t rows;
    hid_t columns[];
};

static hid_t type_of(enum field_type type)
{
    return type == FIELD_INTEGER      ? H5T_STD_I64LE
           : type == FIELD_REAL       ? H5T_IEEE_F64LE
           : type == FIELD_SHORT_REAL ? H5T_IEEE_F32LE
           : type == FIELD_BYTES      ? H5T_STD_U8LE
                                      : H5T_STD_U16LE;
}

/* With a `count` of 0 it is a scalar. */
static bool set_attribute(hid_t file, const char *path, const char *name, hid_t type, hsize_t count,
                          const void *value)
{
    hid_t space = count > 0 ? H5Screate_simple(1, &count, NULL) : H5Screate(H5S_SCALAR);
    hid_t attribute =
        H5Acreate_by_name(file, path, name, type, space, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
    bool is_set = attribute >= 0 && H5Awrite(attribute, type, value) >= 0;
    hdf5_close(attribute);
    hdf5_close(space);
    return is_set;
}

static bool set_text(hid_t file, const char *path, const char *name, const char *text)
{
    hid_t type = hdf5_text_type();
    bool is_set = set_attribute(file, path, name, type, 0, (const void *)&text);
    hdf5_close(type);
    return is_set;
}

/* It has no rows yet. `shape[0]` is ignored. */
static bool make_dataset(const struct hdf5_file *file, const char *path, hid_t type, int rank,
                         const hsize_t *shape)
{
    hsize_t dims[HDF5_MAX_AXES] = {0}, most[HDF5_MAX_AXES] = {H5S_UNLIMITED}, chunk[HDF5_MAX_AXES];
    hsize_t row_bytes = H5Tget_size(type);
    for (int i = 1; i < rank; i++)
        row_bytes *= dims[i] = most[i] = chunk[i] = shape[i];
    chunk[0] = MAX(file->chunk_bytes / MAX(row_bytes, 1), 1);

    hid_t space = H5Screate_simple(rank, dims, most), list = H5Pcreate(H5P_DATASET_CREATE);
    hid_t dataset = -1;
    if (H5Pset_chunk(list, rank, chunk) >= 0 && H5Pset_fill_time(list, H5D_FILL_TIME_NEVER) >= 0 &&
        H5Pset_obj_track_times(list, false) >= 0)
        dataset = H5Dcreate2(file->id, path, type, space, H5P_DEFAULT, list, H5P_DEFAULT);
    hdf5_close(dataset);
    hdf5_close(list);
    hdf5_close(space);
    return dataset >= 0;
}

static bool make_group(hid_t file, const char *path)
{
    hid_t group = H5Gcreate2(file, path, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
    hdf5_close(group);
    return group >= 0;
}

static bool make_results(const struct hdf5_file *file)
{
    const struct schema *schema = file->schema;
    bool is_made = make_group(file->id, "rois");
    for (size_t i = 0; is_made && i < schema->group_count; i++) {
        const struct schema_group *group = &schema->groups[i];
        is_made = make_group(file->id, group->path) &&
                  set_attribute(file->id, group->path, "box", H5T_STD_U32LE, 4, group->box) &&
                  (!group->labels || set_attribute(file->id, group->path, "labels", H5T_STD_U32LE,
                                                   group->label_count, group->labels));
    }
    for (size_t i = 0; is_made && i < schema->column_count; i++) {
        const struct column *column = &schema->columns[i];
        is_made =
            make_dataset(file, column->path, type_of(column->type), column->rank, column->dims) &&
            (!column->unit[0] || set_text(file->id, column->path, "units", column->unit));
    }
    return is_made;
}

static bool insert_text(hid_t table, const char *name, size_t offset, size_t size)
{
    hid_t type = H5Tcopy(H5T_C_S1);
    bool is_inserted = H5Tset_size(type, size) >= 0 && H5Tset_strpad(type, H5T_STR_NULLPAD) >= 0 &&
                       H5Tinsert(table, name, offset, type) >= 0;
    hdf5_close(type);
    return is_inserted;
}

#define INSERT(table, row, member, type)                                                           \
    (H5Tinsert(table, #member, offsetof(row, member), type) >= 0)
#define INSERT_TEXT(table, row, member)                                                            \
    insert_text(table, #member, offsetof(row, member), sizeof((row *)0)->member)

static bool make_tables(struct hdf5_file *file)
{
    hid_t gap = file->gaps.type = H5Tcreate(H5T_COMPOUND, sizeof(struct gap_row));
    hid_t event = file->events.type = H5Tcreate(H5T_COMPOUND, sizeof(struct event_row));
    return INSERT(gap, struct gap_row, seq, H5T_STD_I64LE) &&
           INSERT(gap, struct gap_row, count, H5T_STD_I64LE) &&
           INSERT_TEXT(gap, struct gap_row, cause) &&
           INSERT(event, struct event_row, seq, H5T_STD_I64LE) &&
           INSERT(event, struct event_row, time_us, H5T_STD_I64LE) &&
           INSERT(event, struct event_row, value, H5T_IEEE_F64LE) &&
           INSERT_TEXT(event, struct event_row, state) &&
           INSERT_TEXT(event, struct event_row, rule) && make_dataset(file, "gaps", gap, 1, NULL) &&
           make_dataset(file, "events", event, 1, NULL);
}

static bool make_frames(struct hdf5_file *file, const struct frame_tap *tap)
{
    const struct schema *schema = file->schema;
    file->frames.type = H5Tcopy(tap->plane.sample_bytes == 1 ? H5T_STD_U8LE : H5T_STD_U16LE);
    bool is_limited = tap->colour.colorimetry.range == RANGE_LIMITED;
    return make_dataset(file, "frames", file->frames.type, 3,
                        (hsize_t[]){0, tap->plane.height, tap->plane.width}) &&
           set_text(file->id, "frames", "format", tap->colour.format->name) &&
           set_text(file->id, "frames", "color_range", is_limited ? "limited" : "full") &&
           set_attribute(file->id, "frames", "bits", H5T_STD_U32LE, 0,
                         &tap->colour.colorimetry.bits) &&
           set_attribute(file->id, "frames", "full_scale", H5T_STD_U32LE, 0, &schema->full_scale) &&
           set_attribute(file->id, "frames", "fps", H5T_IEEE_F64LE, 0, &schema->fps);
}

/* Without a chunk cache, rows go straight to the file, and only they. */
static bool make_file(struct hdf5_file *file, const char *path)
{
    hid_t list = H5Pcreate(H5P_FILE_ACCESS);
    int *fd = NULL;
    if (H5Pset_fapl_sec2(list) >= 0 && H5Pset_libver_bounds(list, FILE_FORMAT, FILE_FORMAT) >= 0 &&
        H5Pset_cache(list, 0, 0, 0, 1) >= 0 &&
        H5Pset_alignment(list, ALIGNED_FROM_BYTES, PAGE_BYTES) >= 0)
        file->id = H5Fcreate(path, H5F_ACC_EXCL, H5P_DEFAULT, list);
    hdf5_close(list);
    if (file->id <= 0 || H5Fget_vfd_handle(file->id, H5P_DEFAULT, (void **)&fd) < 0)
        return false;
    file->fd = *fd;
    return fcntl(file->fd, F_SETFD, FD_CLOEXEC) == 0 && file_lock(file->fd, true);
}

static bool open_dataset(const struct hdf5_file *file, const char *path, hid_t *dataset)
{
    return (*dataset = H5Dopen2(file->id, path, H5P_DEFAULT)) >= 0;
}

/* Nothing can be added to the file once it can be read, but for rows. */
static bool set_up(struct hdf5_file *file, const char *path, const struct frame_tap *tap)
{
    const struct schema *schema = file->schema;
    bool is_made = make_file(file, path) &&
                   set_attribute(file->id, ".", "version", H5T_STD_I64LE, 0,
                                 &(int64_t){HDF5_FORMAT_VERSION}) &&
                   set_text(file->id, ".", "hello", buffer_text(&schema->hello)) &&
                   set_text(file->id, ".", "config", buffer_text(&schema->config)) &&
                   make_results(file) && make_tables(file) && (!tap || make_frames(file, tap)) &&
                   H5Fstart_swmr_write(file->id) >= 0 &&
                   open_dataset(file, "gaps", &file->gaps.dataset) &&
                   open_dataset(file, "events", &file->events.dataset) &&
                   (!tap || open_dataset(file, "frames", &file->frames.dataset));
    for (size_t i = 0; is_made && i < schema->column_count; i++)
        is_made = open_dataset(file, schema->columns[i].path, &file->columns[i]);
    return is_made;
}

struct hdf5_file *hdf5_file_create(const char *path, const struct schema *schema,
                                   const struct frame_tap *tap, size_t chunk_bytes,
                                   struct error *err)
{
    struct hdf5_file *file =
        memory_new(1, sizeof *file + schema->column_count * sizeof(hid_t), "a recording", err);
    if (!file)
        return NULL;
    *file = (struct hdf5_file){schema, chunk_bytes, .fd = -1};
    char unfinished[2 * PATH_MAX + sizeof HDF5_UNFINISHED];
    snprintf(unfinished, sizeof unfinished, "%s" HDF5_UNFINISHED, path);
    hdf5_enter();
    if (hdf5_leave(set_up(file, unfinished, tap) && rename(unfinished, path) == 0, err))
        return file;
    hdf5_file_abandon(file);
    unlink(unfinished);
    return NULL;
}

static bool add_rows(struct table *table, const void *rows, size_t count)
{
    table->rows += count;
    return hdf5_write_rows(table->dataset, table->type, table->rows - count, count, rows);
}

bool hdf5_file_add_frames(struct hdf5_file *file, const uint8_t *pixels, size_t count,
                          struct error *err)
{
    hdf5_enter();
    return hdf5_leave(add_rows(&file->frames, pixels, count), err);
}

static bool write_column(struct hdf5_file *file, size_t index, const struct buffer *records)
{
    const struct column *column = &file->schema->columns[index];
    size_t record_bytes = file->schema->record_bytes, count = records->size / record_bytes;
    char *gathered = buffer_reserve(&file->gathered, count * column->count * column->bytes);
    if (!gathered) {
        errno = ENOMEM;
        return false;
    }
    char *out = gathered;
    for (size_t row = 0; row < count; row++) {
        const char *in = records->data + row * record_bytes + column->offset;
        for (size_t i = 0; i < column->count; i++, out += column->bytes)
            memcpy(out, in + i * column->stride, column->bytes);
    }
    return hdf5_write_rows(file->columns[index], type_of(column->type), file->rows, count,
                           gathered);
}

bool hdf5_file_commit(struct hdf5_file *file, const struct buffer *records,
                      const struct buffer *gaps, const struct buffer *events, struct error *err)
{
    size_t seq = file->schema->column_count - 1;
    hdf5_enter();
    bool is_written = true;
    for (size_t i = 0; is_written && i < seq; i++)
        is_written = write_column(file, i, records);
    is_written = is_written &&
                 add_rows(&file->gaps, gaps->data, gaps->size / sizeof(struct gap_row)) &&
                 add_rows(&file->events, events->data, events->size / sizeof(struct event_row)) &&
                 H5Fflush(file->id, H5F_SCOPE_LOCAL) >= 0 && write_column(file, seq, records) &&
                 H5Dflush(file->columns[seq]) >= 0;
    file->rows += records->size / file->schema->record_bytes;
    return hdf5_leave(is_written, err);
}

uint64_t hdf5_file_bytes(const struct hdf5_file *file)
{
    struct stat status;
    return fstat(file->fd, &status) == 0 ? (uint64_t)status.st_size : 0;
}

bool hdf5_file_close(struct hdf5_file *file, struct error *err)
{
    hdf5_enter();
    for (size_t i = 0; i < file->schema->column_count; i++)
        hdf5_close(file->columns[i]);
    const struct table *tables[] = {&file->frames, &file->gaps, &file->events};
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        hdf5_close(tables[i]->dataset);
        hdf5_close(tables[i]->type);
    }
    bool is_closed = hdf5_leave(file->id <= 0 || H5Fclose(file->id) >= 0, err);
    buffer_free(&file->gathered);
    free(file);
    return is_closed;
}

/* The library cannot forget a file, and what it holds may no longer fit what was written. So it is
 * left to write that to a scratch file. */
void hdf5_file_abandon(struct hdf5_file *file)
{
    int scratch = file->fd >= 0 ? memfd_create("abandoned", MFD_CLOEXEC) : -1;
    if (scratch >= 0) {
        dup3(scratch, file->fd, O_CLOEXEC);
        close(scratch);
    }
    bool is_closed = hdf5_file_close(file, NULL);
    (void)is_closed;
}
