/* What all who call libhdf5 share. Its calls are made between hdf5_enter and hdf5_leave, by one
 * thread at a time, since not every build of it is thread-safe. */
#pragma once

#include <hdf5.h>

#include "base/error.h"

enum { HDF5_FORMAT_VERSION = 1 };
enum { HDF5_MAX_AXES = 7 }; /* The frame, a grid's two, and a field's four. */

void hdf5_enter(void);

/* Returns `is_done`. If that is false and `err` is not NULL, sets the reason for the first call
 * that failed. */
bool hdf5_leave(bool is_done, struct error *err);

/* Closes an object of any kind. Accepts the result of a call that failed. */
void hdf5_close(hid_t id);

/* Of the attributes that hold text. Close it. */
hid_t hdf5_text_type(void);

/* Fills `dims`, and returns their number, or -1. */
int hdf5_dims(hid_t dataset, hsize_t dims[HDF5_MAX_AXES]);

/* Both work on `count` rows from `first` on. Writing makes the dataset end after them. */
MUST_USE bool hdf5_read_rows(hid_t dataset, hid_t type, hsize_t first, hsize_t count, void *rows);
MUST_USE bool hdf5_write_rows(hid_t dataset, hid_t type, hsize_t first, hsize_t count,
                              const void *rows);
