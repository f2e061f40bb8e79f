/* The HDF5 output's own keys. */
#pragma once

#include "output/output.h"
#include "output/rotation.h"

enum hdf5_start { HDF5_START_AUTO, HDF5_START_MANUAL };

struct hdf5_settings {
    const char *folder;
    bool has_frames;
    uint32_t start; /* enum hdf5_start */
    uint32_t buffer_mb;
    struct rotation_settings rotation;
};
