#include "output/rotation.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/dated_files.h"
#include "base/file.h"
#include "base/log.h"

static const char *name_in(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

bool rotation_check(const struct rotation_settings *settings, const char *pattern,
                    const struct config_section *section, struct error *err)
{
    size_t added = 1 + strlen(dated_name(0).text);
    if (strlen(pattern) + added >= PATH_MAX || strlen(name_in(pattern)) + added > NAME_MAX)
        return config_fail(err, section, "path", "is too long to have a time added to it");
    return settings->quota_mb == 0 || settings->rotate_mb <= settings->quota_mb ||
           config_fail(err, section, "quota_mb",
                       "is less than one file, which rotate_mb lets grow to %u MiB",
                       settings->rotate_mb);
}

uint64_t rotation_limit_bytes(const struct rotation_settings *settings)
{
    return settings->rotate_mb > 0  ? (uint64_t)settings->rotate_mb * MIB
           : settings->quota_mb > 0 ? (uint64_t)settings->quota_mb * MIB / 10
                                    : UINT64_MAX;
}

void rotation_init(struct rotation *rotation, const struct rotation_settings *settings,
                   const char *pattern)
{
    *rotation = (struct rotation){.folder = ".", .quota_bytes = (uint64_t)settings->quota_mb * MIB};
    const char *name = name_in(pattern), *dot = strrchr(name, '.');
    const char *suffix = dot && dot > name ? dot : strchr(name, '\0');
    if (name > pattern)
        snprintf(rotation->folder, sizeof rotation->folder, "%.*s", (int)MAX(name - pattern - 1, 1),
                 pattern);
    snprintf(rotation->prefix, sizeof rotation->prefix, "%.*s-", (int)(suffix - name), name);
    snprintf(rotation->suffix, sizeof rotation->suffix, "%s", suffix);
}

void rotation_next(struct rotation *rotation)
{
    file_make_folder(rotation->folder); /* If it fails, so does making the file. */
    int64_t unix_ns = clock_to_unix_ns(clock_now_ns());
    do {
        snprintf(rotation->path, sizeof rotation->path, "%s/%s%s%s", rotation->folder,
                 rotation->prefix, dated_name(unix_ns).text, rotation->suffix);
        unix_ns += NS_PER_US;
    } while (access(rotation->path, F_OK) == 0);
    rotation->room_bytes = 0;
}

void rotation_make_room(struct rotation *rotation, uint64_t file_bytes)
{
    if (rotation->quota_bytes == 0 || file_bytes <= rotation->room_bytes)
        return;
    struct dated_files files = {.folder = rotation->folder,
                                .prefix = rotation->prefix,
                                .suffix = rotation->suffix,
                                .open_name = name_in(rotation->path),
                                .quota_bytes = rotation->quota_bytes,
                                .quota_key = "quota_mb"};
    uint64_t kept_bytes;
    int failure = dated_files_make_room(&files, file_bytes, &kept_bytes);
    rotation->room_bytes = rotation->quota_bytes - kept_bytes;
    if (failure && !rotation->has_warned)
        log_error("cannot keep %s within quota_mb: %s", rotation->folder, strerror(failure));
    rotation->has_warned = failure != 0;
}
