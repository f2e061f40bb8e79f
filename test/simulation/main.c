/* simulation FIRST COUNT: plays these seeds, each in a process of its own, and reports in TAP.
 * With a COUNT of 1 the daemon's log and the job are shown too. */
#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "test/simulation/story.h"

enum { PATIENCE_S = 120, REPEATED_SEEDS = 10, ENOUGH_SEEDS = 200, MOST_FAILURES = 5 };

static struct {
    struct sights sights;
    uint64_t digest;
} * shared;

struct sights *sights;

static void finish(void)
{
    shared->digest = world_digest();
    syscall(SYS_exit_group, 0);
}

/* Its threads take turns, which is quickest on one processor. */
static void play_seed(uint64_t seed)
{
    cpu_set_t here;
    CPU_ZERO(&here);
    CPU_SET((size_t)sched_getcpu(), &here);
    sched_setaffinity(0, sizeof here, &here);
    CHECK(dup2(open("log", O_WRONLY | O_CREAT | O_APPEND, 0600), STDERR_FILENO) == STDERR_FILENO);
    alarm(PATIENCE_S);
    world_begin(seed);
    story_play(finish);
}

static void show(const char *path)
{
    FILE *file = fopen(path, "re");
    for (char line[1200]; file && fgets(line, sizeof line, file);)
        printf("#   %s", line);
    if (file)
        fclose(file);
}

static void empty_folder(void)
{
    DIR *folder = opendir(".");
    CHECK(folder);
    for (const struct dirent *entry; (entry = readdir(folder));)
        unlink(entry->d_name);
    closedir(folder);
}

static bool passes(uint64_t seed, bool is_shown)
{
    fflush(stdout);
    pid_t child = fork();
    if (child == 0)
        play_seed(seed);
    int status;
    CHECK(child > 0 && waitpid(child, &status, 0) == child);
    if (status != 0 || is_shown) {
        show("job.ini");
        show("log");
    }
    if (status != 0)
        printf("# Seed %" PRIu64 " failed%s. Again: make simulation SEED=%" PRIu64 "\n", seed,
               WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM ? " by hanging" : "", seed);
    empty_folder();
    return status == 0;
}

static bool repeats(uint64_t seed)
{
    uint64_t digest = shared->digest;
    struct sights seen = shared->sights;
    bool is_same = passes(seed, false) && shared->digest == digest;
    shared->sights = seen;
    return is_same;
}

static bool report(bool holds, const char *what)
{
    static int number;
    printf("%s %d - %s\n", holds ? "ok" : "not ok", ++number, what);
    return holds;
}

static bool saw_everything(void)
{
    bool has_all = true;
#define TELL(name)                                                                                 \
    printf("# " #name ": %" PRIu64 "\n", sights->name);                                            \
    has_all = has_all && sights->name > 0;
    SIGHTS(TELL)
    return has_all;
}

int main(int argc, char **argv)
{
    if (argc != 3) {
        fputs("Usage: simulation FIRST COUNT\n", stderr);
        return 64;
    }
    uint64_t first = strtoull(argv[1], NULL, 10), count = strtoull(argv[2], NULL, 10);
    char in_memory[] = "/dev/shm/roicast-XXXXXX", on_disk[] = "/tmp/roicast-XXXXXX";
    const char *folder = mkdtemp(in_memory) ? in_memory : mkdtemp(on_disk);
    shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    CHECK(folder && chdir(folder) == 0 && shared != MAP_FAILED);
    sights = &shared->sights;
    signal(SIGPIPE, SIG_IGN);
    signal(SIGHUP, SIG_IGN);
    /* The C library keeps what these allocate, which is no leak. */
    tzset();
    printf("# Seeds %" PRIu64 " to %" PRIu64 "\n", first, first + count - 1);

    size_t failures = 0;
    bool is_repeatable = true;
    for (uint64_t seed = first; seed < first + count && failures < MOST_FAILURES; seed++) {
        if (!passes(seed, count == 1))
            failures++;
        else if (seed < first + REPEATED_SEEDS)
            is_repeatable = repeats(seed) && is_repeatable;
    }
    rmdir(folder);
    bool holds = report(failures == 0, "every seed keeps the promises");
    holds = report(is_repeatable, "a seed always gives the same run") && holds;
    if (count >= ENOUGH_SEEDS)
        holds = report(saw_everything(), "each kind of trouble has come up") && holds;
    return !holds;
}
