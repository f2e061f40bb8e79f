#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "telemetry/trace.h"
#include "test/unit/unit.h"

static size_t count_lines_with(const char *path, const char *text)
{
    FILE *file = fopen(path, "re");
    REQUIRE(file);
    size_t count = 0;
    for (char line[256]; fgets(line, sizeof line, file);)
        count += strstr(line, text) != NULL;
    fclose(file);
    return count;
}

/* If they shared one queue, two threads would also race for its slots. */
static void other_threads_take_no_room_from_the_process_thread(UNUSED_STATE)
{
    char path[] = "/tmp/roicast-trace-XXXXXX";
    close(mkstemp(path));
    struct error err;
    struct trace_file *file = trace_file_open(path, 4 * MIB, 0, &err);
    REQUIRE(file);
    struct trace *trace = trace_start(file, &err);
    REQUIRE(trace);

    static const enum track others[] = {TRACK_CAPTURE, TRACK_LOOP, TRACK_RELEASE};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        trace_add(trace, (struct trace_span){"other", others[i]});
    for (size_t i = 0; i < TRACE_QUEUED_SPANS; i++)
        trace_add(trace, (struct trace_span){"own", TRACK_PROCESS});
    for (int seconds = 0; seconds < 30 && !trace_finish(trace); seconds++)
        continue;
    trace_destroy(trace);

    size_t other = count_lines_with(path, "\"other\""), own = count_lines_with(path, "\"own\"");
    unlink(path);
    assert_int_equal(other, COUNT_OF(others));
    assert_int_equal(own, TRACE_QUEUED_SPANS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(other_threads_take_no_room_from_the_process_thread),
    };
    return cmocka_run_group_tests_name("trace", tests, NULL, NULL);
}
