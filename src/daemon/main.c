#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/log.h"
#include "control/job.h"
#include "cuda/backend.h"
#include "daemon/loop.h"
#include "daemon/options.h"
#include "daemon/run.h"
#include "daemon/self_test.h"
#include "daemon/service.h"
#include "http/server.h"
#include "source/source.h"
#include "telemetry/trace_file.h"

static void prepare_process(void)
{
    loop_defer_reload_signal(true);

    /* Were one of the three closed, a socket would take its number and be sent the log. */
    for (int fd = 0; fd <= STDERR_FILENO; fd++) {
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) < 0)
            _exit(ERROR_FAILURE);
    }

    /* Both come back as errors from the write. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);

    /* The usual soft limit of 1,024 descriptors is less than one output's clients. */
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }

    /* Each thread that allocates would set aside 64 MiB of the address space for itself. */
    if (getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY)
        mallopt(M_ARENA_MAX, 1);
}

static int report(const struct error *err)
{
    log_fatal(err);
    return (int)err->code;
}

static int act_on_cameras(const struct options *options)
{
    struct settings settings;
    struct error err;
    bool is_listed = settings_load(&options->input, NULL, &settings, &err) &&
                     source_list_cameras(&settings.source, stdout, &err);
    settings_free(&settings);
    return is_listed ? EXIT_SUCCESS : report(&err);
}

static int act_on_self_test(const struct options *options)
{
    struct settings settings;
    struct error err;
    int status = !settings_load(&options->input, NULL, &settings, &err) ? report(&err)
                 : self_test_run(&settings, stdout)                     ? EXIT_SUCCESS
                                                                        : ERROR_FAILURE;
    settings_free(&settings);
    return status;
}

/* What a run finds out by opening them. */
static bool inspect_files(const struct settings *settings, struct error *err)
{
    const struct daemon_settings *daemon = &settings->daemon;
    return http_check(&settings->http, err) &&
           hub_inspect(settings->outputs, settings->output_count, err) &&
           (!daemon->trace_file || trace_file_check(daemon->trace_file, err) ||
            config_blame(err, daemon->section, "trace_file"));
}

static int act_on_settings(const struct options *options)
{
    struct settings settings;
    struct error err;
    int status = EXIT_SUCCESS;

    if (!settings_load(&options->input, NULL, &settings, &err) ||
        (options->action == ACTION_CHECK && !inspect_files(&settings, &err)) ||
        (options->action != ACTION_PRINT_CONFIG &&
         !job_check(&settings, &settings, options->action == ACTION_CHECK, &err))) {
        settings_advise(&settings, &err);
        status = report(&err);
    } else if (options->action == ACTION_PRINT_CONFIG) {
        settings_print(&settings, false, stdout);
    } else if (options->action == ACTION_CHECK) {
        log_info("the configuration is valid");
    } else {
        status = run_daemon(&options->input, &settings);
    }

    settings_free(&settings);
    return status;
}

static int act(const struct options *options)
{
    if (options->action != ACTION_RUN)
        loop_defer_reload_signal(false);

    switch (options->action) {
    case ACTION_HELP:
        options_print_help(stdout);
        return EXIT_SUCCESS;
    case ACTION_VERSION:
        printf("roicastd %s (%s)\n", ROICAST_VERSION, cuda_is_built() ? "cuda, cpu" : "cpu only");
        return EXIT_SUCCESS;
    case ACTION_SELF_TEST:
        return act_on_self_test(options);
    case ACTION_LIST_CAMERAS:
        return act_on_cameras(options);
    default:
        return act_on_settings(options);
    }
}

int main(int argc, char **argv)
{
    prepare_process();
    service_adopt_journal();

    struct options options;
    struct error err;
    int status = options_parse(argc, argv, &options, &err) ? act(&options) : report(&err);
    options_free(&options);

    if (fflush(stdout) != 0 || ferror(stdout)) {
        error_set_errno(&err, errno, "cannot write to standard output");
        return report(&err);
    }
    return status;
}
