#include "output/hdf5/settings.h"

static const struct config_key keys[] = {
    {
        .name = "path",
        KEY_TEXT(struct hdf5_settings, folder),
        .help = "The folder for the recordings.",
    },
    {
        .name = "frames",
        KEY_BOOL(struct hdf5_settings, has_frames),
        .fallback = "no",
        .help = "Record the raw frames too.",
    },
    {
        .name = "start",
        KEY_WORD(struct hdf5_settings, start),
        .fallback = "auto",
        .words = {.list = (const char *const[]){"auto", "manual", NULL}},
        .help = "With manual, wait for roicastctl record start.",
    },
    {
        .name = "buffer_mb",
        KEY_WHOLE(struct hdf5_settings, buffer_mb),
        .fallback = "256",
        .min = 1,
        .max = 1 << 20,
        .help = "The MiB of raw frames that may wait for the disk. Results have a quarter as much.",
    },
    ROTATION_KEYS(struct hdf5_settings),
};

const struct output_type output_hdf5 = {
    .name = "hdf5",
    .summary = "records",
    .keys = &(const struct config_table)CONFIG_TABLE(keys, struct hdf5_settings),
    .needed_key = "path",
    .example = "path = runs",
    .is_module = true,
};
