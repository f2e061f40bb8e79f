#include "test/unit/unit.h"

#include <string.h>
#include <unistd.h>

#include "source/v4l2/node.h"

enum { NOW = 1700000000, ROOT = 0, VIDEO = 44, NOBODY = 65534 };

static bool is_settling(gid_t group, mode_t mode, time_t age_s)
{
    struct stat status = {.st_gid = group, .st_mode = S_IFCHR | mode, .st_ctime = NOW - age_s};
    return node_is_settling(&status, NOW);
}

static void no_step_of_udev_reads_as_a_lack_of_permission(UNUSED_STATE)
{
    assert_true(is_settling(ROOT, 0600, 0));
    assert_true(is_settling(ROOT, 0600, 10));
    assert_true(is_settling(VIDEO, 0600, 0));
    assert_true(is_settling(VIDEO, 0660, 1));
}

static void a_refusal_that_lasts_is_believed(UNUSED_STATE)
{
    assert_false(is_settling(ROOT, 0600, 11));
    assert_false(is_settling(VIDEO, 0660, 3));
    assert_false(is_settling(ROOT, 0600, -3600)); /* The clock was set back. */
}

static void only_a_caller_that_tries_again_waits_for_udev(UNUSED_STATE)
{
    char path[] = "/tmp/roicast-node-XXXXXX";
    REQUIRE(close(mkstemp(path)) == 0 && chmod(path, 0) == 0);
    uid_t user = geteuid();
    REQUIRE(user != ROOT || seteuid(NOBODY) == 0);
    struct node node;
    struct error once, awaited;
    enum source_result first = node_open(&node, path, false, &once);
    enum source_result second = node_open_awaited(&node, path, false, &awaited);
    REQUIRE(seteuid(user) == 0);
    unlink(path);

    assert_int_equal(first, SOURCE_AWAY);
    assert_non_null(strstr(once.text, "no permission"));
    assert_int_equal(second, SOURCE_AWAY);
    assert_non_null(strstr(awaited.text, "is not there"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_step_of_udev_reads_as_a_lack_of_permission),
        cmocka_unit_test(a_refusal_that_lasts_is_believed),
        cmocka_unit_test(only_a_caller_that_tries_again_waits_for_udev),
    };
    return cmocka_run_group_tests_name("node", tests, NULL, NULL);
}
