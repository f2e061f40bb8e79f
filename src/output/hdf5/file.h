/* One recording's file, written in HDF5's single-writer, multiple-reader mode.
 * docs/reference/recording.md is the contract. Every call blocks.
 *
 * A row counts once it is in /seq, which reaches the file after the rest of that row. */
#pragma once

#include "frame/frame_tap.h"
#include "output/hdf5/schema.h"
#include "output/hdf5/superblock.h"

/* Ends the name of a file until it can be read. */
#define HDF5_UNFINISHED ".new"

/* The rows of the two tables. */
struct gap_row {
    int64_t seq, count;
    char cause[16];
};
struct event_row {
    int64_t seq, time_us;
    double value;
    char state[8], rule[CONFIG_NAME_BYTES];
};

struct hdf5_file;

/* `tap` describes the raw frames, or is NULL. It and the schema must outlive the file. */
MUST_USE struct hdf5_file *hdf5_file_create(const char *path, const struct schema *schema,
                                            const struct frame_tap *tap, size_t chunk_bytes,
                                            struct error *err);

/* After a failure of either, the file can only be abandoned. */
MUST_USE bool hdf5_file_add_frames(struct hdf5_file *file, const uint8_t *pixels, size_t count,
                                   struct error *err);
MUST_USE bool hdf5_file_commit(struct hdf5_file *file, const struct buffer *records,
                               const struct buffer *gaps, const struct buffer *events,
                               struct error *err);

uint64_t hdf5_file_bytes(const struct hdf5_file *file);

/* Both free it. Abandoning writes nothing more, and leaves the file as a crash would. */
MUST_USE bool hdf5_file_close(struct hdf5_file *file, struct error *err);
void hdf5_file_abandon(struct hdf5_file *file);
