/* A thread that appends to one file, so that a slow disk or a full pipe holds up nothing else.
 *
 * Threads:   the event loop starts one job at a time, and collects it when the descriptor is
 *            readable.
 * Ownership: a job's bytes must stay in place until it is collected. */
#pragma once

#include <sys/uio.h>

#include "base/error.h"

enum { FILE_JOB_PARTS = 512 };

/* Each part is one whole record. */
struct file_job {
    bool reopens;         /* First close the file and open its path again. */
    struct iovec heading; /* If it has bytes, it goes first in a file that is new or empty. */
    struct iovec parts[FILE_JOB_PARTS];
    size_t part_count;

    /* The outcome. A record that was written only in part has been removed again. */
    size_t written_parts;
    int failure; /* 0 or an errno. */
};

struct file_writer;

/* `-` is standard output. `path` must outlive the writer. Whenever the file is opened, a record
 * that a crash left unfinished is removed. With `has_lines`, any other last line is ended, so that
 * it does not swallow the next record. */
MUST_USE struct file_writer *file_writer_create(const char *path, bool has_lines,
                                                struct error *err);

/* Accepts NULL. False if a job is stuck: then the writer is left to the end of the process, and
 * takes over `owner`, the memory that holds the job's bytes. */
MUST_USE bool file_writer_destroy(struct file_writer *writer, const void *owner);

int file_writer_done_fd(const struct file_writer *writer);

/* The job to fill in, or NULL while one is started and not collected. */
struct file_job *file_writer_idle_job(struct file_writer *writer);
void file_writer_start(struct file_writer *writer);

/* The finished job, or NULL. */
const struct file_job *file_writer_collect(struct file_writer *writer);
