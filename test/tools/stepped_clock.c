/* Preloaded into the daemon: puts the wall clock off by the seconds that the file CLOCK_STEP holds,
 * as an int64_t. The test may write over them at any time. The machine's clock is not touched. */
#include <dlfcn.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

static const _Atomic int64_t *step_s;
static int (*read_clock)(clockid_t, struct timespec *);

static void set_up(void)
{
    const char *path = getenv("CLOCK_STEP");
    int fd = path ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    void *shared = mmap(NULL, sizeof *step_s, PROT_READ, MAP_SHARED, fd, 0);
    read_clock = dlsym(RTLD_NEXT, "clock_gettime");
    if (shared == MAP_FAILED || !read_clock)
        abort();
    close(fd);
    step_s = shared;
}

/* NOLINTBEGIN(readability-inconsistent-*): the C library's names. */
int clock_gettime(clockid_t id, struct timespec *now)
{
    if (!step_s) /* The first call comes before there is a second thread. */
        set_up();
    int result = read_clock(id, now);
    if (id == CLOCK_REALTIME || id == CLOCK_REALTIME_COARSE)
        now->tv_sec += *step_s;
    return result;
}

int gettimeofday(struct timeval *restrict now, void *restrict zone)
{
    (void)zone;
    struct timespec exact;
    clock_gettime(CLOCK_REALTIME, &exact);
    *now = (struct timeval){exact.tv_sec, exact.tv_nsec / 1000};
    return 0;
}

time_t time(time_t *now)
{
    struct timespec exact;
    clock_gettime(CLOCK_REALTIME, &exact);
    if (now)
        *now = exact.tv_sec;
    return exact.tv_sec;
}
/* NOLINTEND(readability-inconsistent-*) */
