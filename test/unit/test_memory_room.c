#include "test/unit/unit.h"

#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/common.h"
#include "base/memory.h"

#define GROUP "this process's control group"

static void put(const char *root, const char *name, const char *text)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s%s", root, name);
    for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path, 0700);
        *slash = '/';
    }
    FILE *file = fopen(path, "we");
    REQUIRE(file);
    fputs(text, file);
    fclose(file);
}

static int make_root(void **state)
{
    char *root = *state = strdup("/tmp/roicast-room-XXXXXX");
    if (!root || !mkdtemp(root))
        return -1;
    put(root, "/proc/meminfo", "MemFree: 1024 kB\nMemAvailable:     204800 kB\n");
    return 0;
}

static int remove_one(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status;
    (void)type;
    (void)place;
    return remove(path);
}

static int remove_root(void **state)
{
    int result = nftw(*state, remove_one, 16, FTW_DEPTH | FTW_PHYS);
    free(*state);
    return result;
}

static void assert_bound(struct memory_bound bound, size_t mebibytes, const char *holder)
{
    assert_int_equal(bound.bytes, mebibytes * MIB);
    assert_string_equal(bound.holder, holder);
}

static void groups_without_a_limit_leave_what_the_machine_has_free(void **state)
{
    put(*state, "/proc/self/cgroup", "4:memory:/a\n0::/a\n");
    put(*state, "/sys/fs/cgroup/a/memory.max", "max\n");
    put(*state, "/sys/fs/cgroup/memory/a/memory.limit_in_bytes", "9223372036854771712\n");
    assert_bound(memory_room_find(*state).free, 200, "this machine");
}

static void a_service_is_bounded_by_its_own_group_and_by_its_slice(void **state)
{
    put(*state, "/proc/self/cgroup", "0::/slice/service\n");
    put(*state, "/sys/fs/cgroup/slice/service/memory.max", "52428800\n");
    put(*state, "/sys/fs/cgroup/slice/service/memory.stat", "anon 1048576\nfile 50000000\n");
    put(*state, "/sys/fs/cgroup/slice/memory.max", "104857600\n");
    put(*state, "/sys/fs/cgroup/slice/memory.stat", "anon_thp 0\nanon 73400320\n");
    struct memory_room room = memory_room_find(*state);
    assert_bound(room.total, 50, GROUP);
    assert_bound(room.free, 30, GROUP);
}

static void an_old_container_finds_its_group_at_the_top(void **state)
{
    put(*state, "/proc/self/cgroup", "5:cpu,cpuacct:/other\n4:memory:/docker/1234\n");
    put(*state, "/sys/fs/cgroup/memory/other/memory.limit_in_bytes", "1048576\n");
    put(*state, "/sys/fs/cgroup/memory/memory.limit_in_bytes", "104857600\n");
    put(*state, "/sys/fs/cgroup/memory/memory.stat", "rss 0\ntotal_rss 10485760\n");
    struct memory_room room = memory_room_find(*state);
    assert_bound(room.total, 100, GROUP);
    assert_bound(room.free, 90, GROUP);
}

#define WITH_ROOT(test) cmocka_unit_test_setup_teardown(test, make_root, remove_root)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_ROOT(groups_without_a_limit_leave_what_the_machine_has_free),
        WITH_ROOT(a_service_is_bounded_by_its_own_group_and_by_its_slice),
        WITH_ROOT(an_old_container_finds_its_group_at_the_top),
    };
    return cmocka_run_group_tests_name("memory_room", tests, NULL, NULL);
}
