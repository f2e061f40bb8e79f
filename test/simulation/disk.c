/* A disk that is slow or full at times, and the check of what was left on it. */
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

#include "test/simulation/reader.h"

static int64_t full_until_ns;
static uint64_t raises;

/* Only a source without a rate may be held up by it. */
static void take_time(int64_t most_ns)
{
    (story.source == SOURCE_LOSSLESS ? world_hold_up : world_sleep)(random_ns(most_ns));
}

/* NOLINTBEGIN(*-reserved-identifier,cert-dcl*): the linker's names. */
typeof(writev) __real_writev, __wrap_writev;
typeof(fsync) __wrap_fsync;

ssize_t __wrap_writev(int fd, const struct iovec *parts, int count)
{
    if (fd == STDERR_FILENO)
        return __real_writev(fd, parts, count);
    if (one_in(story.slow_disk_chance)) {
        facts.has_disk_failed = true;
        take_time(20 * NS_PER_S);
    }
    if (clock_now_ns() < full_until_ns) {
        errno = ENOSPC;
        return -1;
    }
    if (!one_in(story.full_disk_chance))
        return __real_writev(fd, parts, count);
    facts.has_disk_failed = true;
    full_until_ns = clock_now_ns() + random_ns(3 * NS_PER_S);
    return write(fd, parts[0].iov_base, (parts[0].iov_len + 1) / 2);
}

int __wrap_fsync(int fd)
{
    (void)fd;
    take_time(10 * NS_PER_MS);
    return 0;
}
/* NOLINTEND(*-reserved-identifier,cert-dcl*) */

void disk_check_file(const char *path, int status)
{
    struct reader reader = {1, .is_from_start = true, .may_fail = facts.has_disk_failed};
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    CHECK(fd >= 0);
    char bytes[16384];
    for (ssize_t count; (count = read(fd, bytes, sizeof bytes)) > 0;)
        reader_feed(&reader, bytes, (size_t)count);
    close(fd);

    /* A writer that is left behind may be in the middle of a record, as after a crash. */
    CHECK(reader.unread.size == 0 || (status != 0 && story.slow_disk_chance));
    CHECK(reader.has_ended || !reader.has_hello || (status != 0 && facts.has_disk_failed));
    CHECK(!reader.was_behind || story.source != SOURCE_LOSSLESS || status != 0);
    raises = reader.raises;
    buffer_free(&reader.unread);
}

static uint64_t next_taken(uint64_t seq)
{
    while (facts.frames[seq].fate != FATE_TAKEN)
        CHECK(++seq < facts.produced);
    return seq;
}

static void check_clip(const char *path, bool is_uncut)
{
    FILE *file = fopen(path, "re");
    char line[128];
    CHECK(file && fgets(line, sizeof line, file));
    uint64_t seq = strtoull(strrchr(line, ',') + 1, NULL, 10);
    uint64_t raising = strtoull(strrchr(path, '-') + 1, NULL, 10), before = 0, count = 0;
    bool starts_the_run = seq == next_taken(0);
    for (; fgets(line, sizeof line, file); seq++, count++) {
        uint16_t pixels[HEIGHT][WIDTH];
        seq = next_taken(seq);
        char start[48];
        int length = snprintf(start, sizeof start, "FRAME XROICAST=%ju,", (uintmax_t)seq);
        CHECK(strncmp(line, start, (size_t)length) == 0);
        CHECK(fread(pixels, sizeof pixels, 1, file) == 1);
        before += seq < raising;
        for (uint32_t i = 0; i < WIDTH * HEIGHT; i++)
            CHECK(pixels[i / WIDTH][i % WIDTH] == pixel_of(seq, i % WIDTH, i / WIDTH));
    }
    fclose(file);
    CHECK(seq > raising && (before == story.clip_before || starts_the_run));
    CHECK(count - before - 1 <= story.clip_after);
    CHECK(count - before - 1 == story.clip_after || seq == facts.produced || !is_uncut);
    sights->clips++;
}

void disk_check_clips(int status)
{
    bool owes_all = story.has_clips && story.source == SOURCE_LOSSLESS && status == 0 &&
                    !facts.was_stopped && !facts.has_disk_failed;
    glob_t found = {0};
    glob("*.y4m", 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++)
        check_clip(found.gl_pathv[i], owes_all);
    CHECK(!owes_all || found.gl_pathc == raises);
    globfree(&found);
}
