#include "control/scheduling.h"

#include <ctype.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"

static bool read_cpu(const char **cursor, unsigned long *cpu)
{
    char *end;
    bool is_number = isdigit((unsigned char)**cursor);
    *cpu = strtoul(*cursor, &end, 10);
    *cursor = end;
    return is_number && *cpu < CPU_SETSIZE;
}

static bool add_range(struct slice item, cpu_set_t *cpus)
{
    const char *cursor = item.start;
    unsigned long first, last;
    if (!read_cpu(&cursor, &first))
        return false;
    last = first;
    if (*cursor == '-') {
        cursor++;
        if (!read_cpu(&cursor, &last))
            return false;
    }
    for (unsigned long cpu = first; cpu <= last; cpu++)
        CPU_SET(cpu, cpus);
    return first <= last && cursor == item.start + item.length;
}

bool scheduling_parse_cpus(const struct config_key *key, const char *text, void *field,
                           struct error *err)
{
    (void)key;
    cpu_set_t *cpus = field;
    CPU_ZERO(cpus);
    bool is_valid = true;
    const char *rest = text;
    for (struct slice item; is_valid && (item = list_next(&rest)).length > 0;)
        is_valid = add_range(item, cpus);
    return (is_valid && CPU_COUNT(cpus) > 0) ||
           error_set_config(err, "'%.60s' is not a list of CPUs from 0 to %d, such as 0, 3-5", text,
                            CPU_SETSIZE - 1);
}

static void apply_cpus(const cpu_set_t *wanted, const struct config_section *section)
{
    /* The kernel leaves out those that are offline or not allowed, and fails if none is left. */
    cpu_set_t granted;
    if (sched_setaffinity(0, sizeof *wanted, wanted) != 0 ||
        sched_getaffinity(0, sizeof granted, &granted) != 0) {
        config_warn(section, "cpus", "none of these is online and allowed, so any CPU is used");
        return;
    }
    if (CPU_EQUAL(wanted, &granted))
        return;

    struct buffer used = {0};
    for (size_t cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        if (CPU_ISSET(cpu, &granted))
            buffer_printf(&used, "%s%zu", used.size > 0 ? ", " : "", cpu);
    }
    config_warn(section, "cpus", "some of these are offline or not allowed; using %s",
                buffer_text(&used));
    buffer_free(&used);
}

void scheduling_check_threads(const struct pipeline_settings *pipeline)
{
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0 &&
        (uint32_t)CPU_COUNT(&allowed) < pipeline->threads)
        config_warn(
            pipeline->section, "threads",
            "is more than the number of CPUs to run on, which is %d, and that only slows it",
            CPU_COUNT(&allowed));
}

void scheduling_apply(const struct scheduling *scheduling, const struct config_section *section)
{
    if (CPU_COUNT(&scheduling->cpus) > 0)
        apply_cpus(&scheduling->cpus, section);
    if (scheduling->priority == 0)
        return;

    struct sched_param parameters = {.sched_priority = (int)scheduling->priority};
    int failure = pthread_setschedparam(pthread_self(), SCHED_FIFO, &parameters);
    if (failure)
        config_warn(section, "realtime_priority",
                    "running at normal priority: %s. Raise ulimit -r; on a kernel with real-time "
                    "group scheduling, also set sysctl kernel.sched_rt_runtime_us=-1",
                    strerror(failure));
}
