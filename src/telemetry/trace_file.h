/* A file in Chrome's trace format that holds the latest spans, and is whole JSON after each write.
 *
 * The format lets events stand in any order. So each takes a line of the same length, and once the
 * file has reached its size, the newest overwrites the oldest.
 *
 * Threads: one at a time. Every call may block. */
#pragma once

#include "base/error.h"

/* A worker's is TRACK_WORKER plus its number. */
enum track {
    TRACK_CAPTURE,
    TRACK_RING,
    TRACK_PROCESS,
    TRACK_UPLOAD,
    TRACK_COMPUTE,
    TRACK_DOWNLOAD,
    TRACK_LOOP,
    TRACK_RELEASE,
    TRACK_PLUGINS,
    TRACK_WORKER,
};

struct trace_span {
    const char *name; /* A literal of up to 12 letters. */
    uint32_t track;
    uint32_t frame_count;
    uint64_t first_seq;
    int64_t start_ns, end_ns;
};

struct trace_file;

/* Keeps an earlier trace that has spans as PATH.old, and refuses to replace anything else or a
 * running daemon's trace. `path` must outlive the file. */
MUST_USE struct trace_file *trace_file_open(const char *path, size_t max_bytes,
                                            uint32_t worker_count, struct error *err);
void trace_file_close(struct trace_file *file); /* Accepts NULL. */

/* Refuses a path as trace_file_open would, and changes nothing. It passes a running daemon's trace,
 * and a file that this user cannot read. */
MUST_USE bool trace_file_check(const char *path, struct error *err);

/* Viewers drop spans that overlap, so each starts no sooner than the last on its track has ended.
 * Its whole length is the argument `us`. A failure to write is logged. */
void trace_file_add(struct trace_file *file, const struct trace_span *span);
void trace_file_flush(struct trace_file *file);
