/* roicastctl snapshot. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/ctl/picture_writer.h"
#include "client/ctl/progress.h"
#include "client/ctl/text.h"
#include "wire/json.h"

#define MOST_PGM_BYTES (513 * MIB) /* 16,384 pixels a side, and a header. */

enum { MOST_SIDE = 16384 };

static bool fetch(struct api *api, struct request *request, struct error *err)
{
    struct progress progress = {api};
    *request = (struct request){"GET", "/api/v1/snapshot", .most_bytes = MOST_PGM_BYTES};
    progress_start(&progress, request);
    bool is_fetched = api_send(api, request, err);
    progress_end(&progress);
    *request = (struct request){.answer = request->answer};
    return is_fetched;
}

/* The header's next number, or 0. */
static unsigned long next_number(char **at)
{
    while (*(*at += strspn(*at, " \t\r\n")) == '#')
        *at += strcspn(*at, "\n");
    return strtoul(*at, at, 10);
}

static bool read_picture(const struct buffer *answer, struct snapshot *picture, struct error *err)
{
    char header[1024] = "", *at = header + strlen("P5");
    memcpy(header, buffer_text(answer), MIN(answer->size, sizeof header - 1));
    picture->size = answer->size;
    picture->bytes = (uint8_t *)answer->data;
    picture->width = next_number(&at);
    picture->height = next_number(&at);
    picture->maxval = next_number(&at);
    size_t pixel_bytes = picture->width * picture->height * (picture->maxval > UINT8_MAX ? 2 : 1);
    picture->header_bytes = (size_t)(at - header) + 1;
    return (picture->bytes && strncmp(header, "P5", 2) == 0 && picture->width <= MOST_SIDE &&
            picture->height <= MOST_SIDE && pixel_bytes > 0 &&
            picture->size == picture->header_bytes + pixel_bytes) ||
           error_set(err, "the answer is not a whole PGM image, so nothing was saved");
}

/* Here and below, the result is 0 or an errno. */
static int write_in_place(const char *path, const struct snapshot *picture)
{
    int fd = open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
    if (fd < 0)
        return errno;
    int failure = picture->write(fd, picture);
    close(fd);
    return failure;
}

static int write_and_rename(const char *path, mode_t mode, const struct snapshot *picture)
{
    char temporary[PATH_MAX + 8];
    snprintf(temporary, sizeof temporary, "%s.XXXXXX", path);
    int fd = mkostemp(temporary, O_CLOEXEC);
    if (fd < 0)
        return errno;
    fchmod(fd, mode); /* Not every file system has modes. */
    int failure = picture->write(fd, picture);
    if (!failure && (fsync(fd) != 0 || rename(temporary, path) != 0))
        failure = errno;
    close(fd);
    if (failure)
        unlink(temporary);
    return failure;
}

static int save(const char *path, const struct snapshot *picture)
{
    struct stat status;
    bool exists = stat(path, &status) == 0;
    if (exists && !S_ISREG(status.st_mode))
        return write_in_place(path, picture);

    mode_t mask = umask(0);
    umask(mask);
    char target[PATH_MAX]; /* A link stays a link. */
    /* No signal may leave the temporary file behind. */
    sigset_t all, before;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &before);
    signal(SIGXFSZ, SIG_IGN);
    int failure = write_and_rename(realpath(path, target) ? target : path,
                                   exists ? status.st_mode & 0777 : 0666 & ~mask, picture);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return failure;
}

/* Before an average, which can take minutes. */
static bool check_destination(const struct options *options, const char *path, struct error *err)
{
    if (strcmp(path, "-") == 0)
        return (!isatty(STDOUT_FILENO) && !options->wants_json) ||
               error_set_usage(err,
                               "a picture goes neither to a terminal nor with --json; name a file");
    if (!picture_writer_for(path))
        return error_set_usage(
            err, "a snapshot is a PNG, TIFF or PGM image; name it so, such as frame.png");
    struct stat status;
    char copy[PATH_MAX];
    snprintf(copy, sizeof copy, "%s", path);
    bool exists = stat(path, &status) == 0;
    if (exists && S_ISDIR(status.st_mode))
        return error_set_usage(err, "%s is a folder; name a file, such as frame.pgm", path);
    return access(exists ? path : dirname(copy), W_OK) == 0 ||
           error_set_errno(err, errno, "cannot write %s", path);
}

static bool announce(const struct options *options, const char *path,
                     const struct snapshot *picture, struct error *err)
{
    uint64_t frames = MAX(options->average, 1);
    struct buffer out = {0};
    if (options->wants_json) {
        struct buffer json = {0};
        buffer_printf(&json, "{\"path\":");
        json_append_string(&json, path);
        buffer_printf(&json, ",\"width\":%lu,\"height\":%lu,\"maxval\":%lu,\"frames\":%" PRIu64 "}",
                      picture->width, picture->height, picture->maxval, frames);
        text_append_built_json(&out, &json);
    } else if (frames > 1) {
        text_append_line(&out, "Saved %s: %lux%lu, the mean of %" PRIu64 " frames", path,
                         picture->width, picture->height, frames);
    } else {
        text_append_line(&out, "Saved %s: %lux%lu", path, picture->width, picture->height);
    }
    bool is_printed = text_flush(&out, err);
    buffer_free(&out);
    return is_printed;
}

static bool deliver(const struct options *options, const char *path, const struct snapshot *picture,
                    struct error *err)
{
    bool is_standard = strcmp(path, "-") == 0;
    int failure = is_standard ? picture->write(STDOUT_FILENO, picture) : save(path, picture);
    if (failure)
        return error_set_errno(err, failure, "cannot write %s",
                               is_standard ? "to standard output" : path);
    return is_standard || announce(options, path, picture, err);
}

bool command_snapshot(const struct options *options, struct error *err)
{
    /* By its other name too, or the line that says so would follow the picture. */
    const char *path =
        strcmp(options->arguments[0], "/dev/stdout") == 0 ? "-" : options->arguments[0];
    struct api api;
    struct request request;
    if (!check_destination(options, path, err) || !api_open(&api, options, err) ||
        !fetch(&api, &request, err))
        return false;
    struct snapshot picture = {.write = picture_writer_for(path)};
    bool is_saved =
        read_picture(&request.answer, &picture, err) && deliver(options, path, &picture, err);
    buffer_free(&request.answer);
    return is_saved;
}
