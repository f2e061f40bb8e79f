/* An output that writes a series of files: their names, when the next is due, and their quota.
 * For the pattern runs/a.csv they are runs/a-TIME.csv, with the UTC time at which each was begun.
 *
 * Threads: rotation_next and rotation_make_room block, so they belong on the writing thread. */
#pragma once

#include <limits.h>

#include "config/section.h"

/* 0 where a key is not set. */
struct rotation_settings {
    uint32_t rotate_mb, quota_mb;
};

/* Two rows for a key table, for settings that have a struct rotation_settings `rotation`. */
#define ROTATION_KEYS(settings)                                                                    \
    {.name = "rotate_mb",                                                                          \
     KEY_WHOLE(settings, rotation.rotate_mb),                                                      \
     .min = 1,                                                                                     \
     .max = 1e9,                                                                                   \
     .help = "Start a new file at this size, in MiB. By default a tenth of quota_mb, or never."},  \
    {                                                                                              \
        .name = "quota_mb", KEY_WHOLE(settings, rotation.quota_mb), .min = 1, .max = 1e9,          \
        .help = "Delete this output's oldest files to stay within this size, in MiB. By default "  \
                "nothing is deleted."                                                              \
    }

/* Refuses keys that do not go together, and a pattern that is too long. */
MUST_USE bool rotation_check(const struct rotation_settings *settings, const char *pattern,
                             const struct config_section *section, struct error *err);

/* The size that a file should not pass; UINT64_MAX if there is none. */
uint64_t rotation_limit_bytes(const struct rotation_settings *settings);

struct rotation {
    char path[2 * PATH_MAX]; /* Of the current file. */

    /* The rest is private. */
    char folder[PATH_MAX], prefix[NAME_MAX + 1], suffix[NAME_MAX + 1];
    uint64_t quota_bytes;
    uint64_t room_bytes; /* The current file can grow to this size with nothing deleted. */
    bool has_warned;
};

void rotation_init(struct rotation *rotation, const struct rotation_settings *settings,
                   const char *pattern);

/* Puts a name that no file has in `path`, and tries to make its folder. The caller makes the file,
 * and should hold it with file_lock. */
void rotation_next(struct rotation *rotation);

/* Call it before the current file grows to `file_bytes`. It deletes older files as the quota needs,
 * and otherwise costs nothing. A failure is logged, and is no reason to stop writing. */
void rotation_make_room(struct rotation *rotation, uint64_t file_bytes);
