/* The files in one folder that are named PREFIX, a UTC time, SUFFIX; and their quota. No other file
 * is ever counted or deleted, nor is one deleted that a daemon holds with file_lock. Calls block.
 */
#pragma once

#include "base/common.h"

/* Such as 20260131T094500.123456Z, which sorts by time. */
struct dated_name {
    char text[40];
};
struct dated_name dated_name(int64_t unix_ns);

struct dated_files {
    const char *folder;
    const char *prefix, *suffix; /* Plain text. */
    const char *suffix_pattern;  /* In place of `suffix`: for fnmatch, with FNM_EXTMATCH. */
    const char *open_name;       /* NULL, or a file to leave out. */
    uint64_t quota_bytes;
    const char *quota_key; /* For the log. */
    bool spares_disk; /* Fail with ENOSPC, and delete nothing, if the disk would be near full. */
};

/* Deletes the oldest files until `bytes` more are within the quota, or none is left. `kept_bytes`
 * becomes the size of those that stay. Returns 0 or an errno. */
MUST_USE int dated_files_make_room(const struct dated_files *files, uint64_t bytes,
                                   uint64_t *kept_bytes);
