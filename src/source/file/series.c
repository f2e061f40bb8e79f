#include "source/file/series.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/buffer.h"
#include "base/log.h"
#include "base/memory.h"

#define WILDCARDS "*?["
#define DIGITS "0123456789"

static bool is_folder(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

bool series_is_named_by(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 ? S_ISDIR(status.st_mode) && strcmp(path, "-") != 0
                                    : strpbrk(path, WILDCARDS) != NULL;
}

/* Unlike strverscmp, it takes 010 for ten. */
static int compare_naturally(const void *first, const void *second)
{
    const char *whole_a = *(const char *const *)first, *a = whole_a;
    const char *whole_b = *(const char *const *)second, *b = whole_b;
    while (*a || *b) {
        size_t length = 1;
        int order = tolower((unsigned char)*a) - tolower((unsigned char)*b);
        if (isdigit((unsigned char)*a) && isdigit((unsigned char)*b)) {
            a += strspn(a, "0");
            b += strspn(b, "0");
            length = strspn(a, DIGITS);
            order = (int)length - (int)strspn(b, DIGITS);
            order = order ? order : strncmp(a, b, length);
        }
        if (order)
            return order;
        a += length;
        b += length;
    }
    return strcmp(whole_a, whole_b);
}

/* Programs leave their notes and settings beside the pictures. */
static bool has_picture_extension(const char *path)
{
    static const char *const extensions[] = {".png", ".tif", ".tiff", ".btf",  ".fits", ".fit",
                                             ".fts", ".fz",  ".jpg",  ".jpeg", ".npy",  ".pgm"};
    const char *extension = strrchr(path, '.');
    for (size_t i = 0; extension && i < COUNT_OF(extensions); i++) {
        if (strcasecmp(extension, extensions[i]) == 0)
            return true;
    }
    return false;
}

static bool ends_with(const char *path, const char *end)
{
    return strlen(path) >= strlen(end) && strcmp(path + strlen(path) - strlen(end), end) == 0;
}

/* By its UTC time, since other programs leave HDF5 files beside their pictures. */
static bool is_named_as_recording(const char *path)
{
    return ends_with(path, "Z.h5");
}

/* A folder that exists stands for itself, also with a name such as "run [2]". */
static void write_pattern(const char *path, struct buffer *pattern)
{
    size_t literal = is_folder(path) ? strlen(path) : 0;
    char folder[PATH_MAX];
    for (const char *slash = path; (slash = strchr(slash, '/')); slash++) {
        snprintf(folder, sizeof folder, "%.*s", (int)(slash - path), path);
        if (is_folder(folder))
            literal = MAX(literal, (size_t)(slash - path));
    }
    for (size_t i = 0; path[i]; i++)
        buffer_printf(pattern, "%s%c", i < literal && strchr(WILDCARDS "\\", path[i]) ? "\\" : "",
                      path[i]);
    if (!path[literal])
        buffer_printf(pattern, path[literal - 1] == '/' ? "*" : "/*");
}

static bool find_files(struct series *series, const char *path, struct error *err)
{
    struct buffer pattern = {0};
    write_pattern(path, &pattern);
    bool is_whole_folder = is_folder(path);
    int flags = GLOB_NOSORT | GLOB_MARK | (is_whole_folder ? GLOB_ERR : 0);
    int result =
        pattern.has_failed ? GLOB_NOSPACE : glob(pattern.data, flags, NULL, &series->found);
    int errnum = result == GLOB_NOSPACE ? ENOMEM : errno;
    buffer_free(&pattern);
    if (result != 0 && result != GLOB_NOMATCH)
        return error_set_config_errno(err, errnum, "cannot list its files");

    series->paths = (const char **)memory_new(series->found.gl_pathc + 1, sizeof *series->paths,
                                              "the files' names", err);
    if (!series->paths)
        return false;
    bool (*belongs)(const char *) = has_picture_extension;
    for (size_t i = 0; i < series->found.gl_pathc; i++) {
        if (is_named_as_recording(series->found.gl_pathv[i]))
            belongs = is_named_as_recording;
    }
    for (size_t i = 0; i < series->found.gl_pathc; i++) {
        const char *name = series->found.gl_pathv[i];
        if (is_whole_folder ? belongs(name) : !ends_with(name, "/"))
            series->paths[series->count++] = name;
    }
    qsort((void *)series->paths, series->count, sizeof *series->paths, compare_naturally);
    if (series->count > 1)
        log_once(LOG_LEVEL_INFO, "reading %zu files, from %s to %s", series->count,
                 series->paths[0], series->paths[series->count - 1]);
    return series->count > 0 ||
           error_set_config(err, is_whole_folder
                                     ? "this is a folder with no PNG, TIFF, FITS, JPEG, "
                                       "NPY or PGM file, and no recording"
                                     : "no file matches this pattern");
}

bool series_list(struct series *series, const char *path, struct error *err)
{
    *series = (struct series){0};
    if (series_is_named_by(path))
        return find_files(series, path, err);
    if (!(series->paths = (const char **)memory_new(1, sizeof path, "the file's name", err)))
        return false;
    series->paths[series->count++] = path;
    return true;
}

bool series_has_recordings(const char *path)
{
    struct series series;
    struct error unused;
    bool has_recordings = series_list(&series, path, &unused) && ends_with(series.paths[0], ".h5");
    series_free(&series);
    return has_recordings;
}

void series_free(struct series *series)
{
    if (series->found.gl_pathv)
        globfree(&series->found);
    free((void *)series->paths);
}
