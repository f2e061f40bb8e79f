/* Appends to one file on a worker thread, so that a slow disk or a full pipe delays nothing else.
 *
 * Threads:   the event loop fills in `job` while the worker is not busy, starts it, and collects it
 *            with async_worker_collect.
 * Ownership: a job's bytes must stay in place until it is collected. */
#pragma once

#include <sys/stat.h>
#include <sys/uio.h>

#include "base/async_worker.h"
#include "output/rotation.h"
#include "wire/message.h"

enum { FILE_JOB_PARTS = 512 };

/* Each part is one whole record. */
struct file_job {
    bool reopens;         /* First close the file and open its path again. */
    bool starts_file;     /* First go on to the next file of a series. */
    struct iovec heading; /* If it has bytes, it goes first in a file that is new or emptied. */
    struct iovec parts[FILE_JOB_PARTS];
    size_t part_count;

    /* The outcome. A record that was written only in part has been removed again. */
    size_t written_parts;
    uint64_t file_bytes;
    int failure; /* 0, or an errno for file_writer_explain. */
};

struct file_writer {
    struct async_worker worker;
    struct file_job job;

    /* The rest is private. */
    const char *path; /* NULL for standard output. */
    bool is_series;
    struct rotation rotation;
    int fd;
    struct stat file; /* As last opened. */
    off_t end;        /* Of the last write. A file that is shorter has been emptied. */
    enum encoding encoding;
    bool needs_line_feed;  /* The file ends in the middle of a line. */
    bool needs_heading;    /* The file is new to this writer, or has been emptied. */
    const void *abandoned; /* Never read. It keeps file_writer_destroy's `owner` reachable. */
};

/* Refuses to mix CSV with the other encodings in one file. Changes nothing. */
MUST_USE bool file_writer_check(const char *path, enum encoding encoding, struct error *err);

/* `-` is standard output. `path` must outlive the writer. Whenever the file is opened, a record
 * that a crash left unfinished is removed. Before text, any other last line is ended, so that it
 * does not swallow the next record. Only writers of JSON can share a regular file.
 * With `series`, the path is a pattern for rotation.h. */
MUST_USE struct file_writer *file_writer_create(const char *path, enum encoding encoding,
                                                const struct rotation_settings *series,
                                                struct error *err);

/* Accepts NULL. It does not wait for a job, and returns false if one is running. The writer then
 * stays until the process ends, and takes over `owner`, the memory that holds the job's bytes. */
MUST_USE bool file_writer_destroy(struct file_writer *writer, const void *owner);

void file_writer_start(struct file_writer *writer);

const char *file_writer_explain(int failure);
