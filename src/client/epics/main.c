/* roicast-epics: the command line, the loop, and the restart that new PVs need. */
#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <locale.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/clock.h"
#include "client/ctl/text.h"
#include "client/epics/names.h"
#include "client/epics/results.h"
#include "client/epics/settings.h"
#include "client/lib/url.h"

/* The count of lost frames, from the process before a restart. */
#define HANDED_OVER "ROICAST_EPICS_LOST"

enum { FIRST_WAIT_MS = 3000, LAST_REPLY_US = 100000 };

struct command_line {
    struct options options;
    const char *prefix;
    int64_t period_ns;
    bool allows_writes;
};

static const char help[] =
    "Usage: roicast-epics --prefix PREFIX [OPTION]... [ADDRESS]\n"
    "Serves the results of roicastd as EPICS PVs, over Channel Access and pvAccess.\n"
    "ADDRESS is that of an output: HOST:PORT (default: $ROICAST_ADDRESS, or\n"
    "127.0.0.1:7400), udp://0.0.0.0:PORT or udp://GROUP:PORT.\n"
    "\n"
    "  -p, --prefix PREFIX     the start of every PV's name, such as CAM1:\n"
    "  -r, --rois NAME,...     only these ROIs or sections\n"
    "  -f, --fields NAME,...   only these fields\n"
    "      --max-rate HZ       update a field at most this often (default: every frame)\n"
    "  -H, --http HOST:PORT    also serve rects, controls and the reference\n"
    "      --allow-writes      let every EPICS client change those\n"
    "      --token-file FILE   the daemon's token, found as by roicastctl\n"
    "      --ca-file FILE      with --http https://HOST:PORT, trust these certificates\n"
    "      --timeout S         how long a write may take (default 30)\n"
    "  -V, --version           print the version\n"
    "  -h, --help              print this help\n"
    "\n"
    "Exit status: 0; 1 failure; 64 usage; 77 token; 78 names clash, or too many PVs.\n";

static const struct option long_options[] = {
    {"prefix", required_argument, NULL, 'p'},
    {"rois", required_argument, NULL, 'r'},
    {"fields", required_argument, NULL, 'f'},
    {"max-rate", required_argument, NULL, 'M'},
    {"http", required_argument, NULL, 'H'},
    {"allow-writes", no_argument, NULL, 'A'},
    {"token-file", required_argument, NULL, 'T'},
    {"token", required_argument, NULL, 't'}, /* Refused, and not taken for --token-file. */
    {"ca-file", required_argument, NULL, 'K'},
    {"timeout", required_argument, NULL, 'W'},
    {"version", no_argument, NULL, 'V'},
    {"help", no_argument, NULL, 'h'},
    {0},
};

static bool read_number(const char *option, double *number, struct error *err)
{
    char *end;
    *number = strtod(optarg, &end);
    return (!*end && *number >= 0.001 && *number <= 1e6) ||
           error_set_usage(err, "%s takes a number from 0.001 to 1000000, not '%s'", option,
                           optarg);
}

static bool apply(struct command_line *line, int letter, const char *word, struct error *err)
{
    struct options *options = &line->options;
    double number;
    switch (letter) {
    case 'p':
        line->prefix = optarg;
        return name_check_prefix(optarg, err);
    case 'r':
        return selection_add_names(&options->rois, "rois", optarg, err);
    case 'f':
        return selection_add_names(&options->fields, "fields", optarg, err);
    case 'M':
        if (!read_number("--max-rate", &number, err))
            return false;
        line->period_ns = (int64_t)(NS_PER_S / number);
        return true;
    case 'W':
        if (!read_number("--timeout", &number, err))
            return false;
        options->timeout_ns = (int64_t)(NS_PER_S * number);
        return true;
    case 'H':
        options->http = optarg;
        return true;
    case 'A':
        line->allows_writes = true;
        return true;
    case 'T':
        options->token_file = optarg;
        return true;
    case 'K':
        options->ca_file = optarg;
        return true;
    case 't':
        return error_set_usage(err, "other users can read a command line; give the token with "
                                    "--token-file FILE or in ROICAST_TOKEN");
    case 'V':
        printf("roicast-epics %s\n", roicast_version());
        exit(0);
    case 'h':
        fputs(help, stdout);
        exit(0);
    case ':':
        return error_set_usage(err, "%s needs a value", word);
    default:
        return error_set_usage(err, "unknown option %s; see roicast-epics --help",
                               optopt ? (char[]){'-', (char)optopt, '\0'} : word);
    }
}

static bool parse(int argc, char **argv, struct command_line *line, struct error *err)
{
    for (int letter; (letter = getopt_long(argc, argv, ":p:r:f:H:Vh", long_options, NULL)) != -1;) {
        if (!apply(line, letter, argv[optind - 1], err))
            return false;
    }
    if (!line->prefix)
        return error_set_usage(err, "give the start of the PVs' names, as in --prefix CAM1:");
    if (line->allows_writes && !line->options.http)
        return error_set_usage(err,
                               "--allow-writes needs --http, with the daemon's [http] address");
    if (argc - optind > 1)
        return error_set_usage(err, "give one address; see roicast-epics --help");
    const char *address = optind < argc ? argv[optind] : getenv("ROICAST_ADDRESS");
    line->options.address = address && address[0] ? address : "127.0.0.1:7400";
    struct url url;
    return url_parse(line->options.address, &url, err) &&
           (url.transport != TRANSPORT_FILE ||
            error_set_usage(err,
                            "'%s' is not HOST:PORT or udp://HOST:PORT; PVs are live values, "
                            "so a recording cannot be served",
                            line->options.address));
}

/* Clients take the closed connections as the end, and there is nothing to save. */
static void on_signal(int number)
{
    (void)number;
    _exit(0);
}

/* Returns true when a PV is needed that this IOC does not have. */
static bool serve(const struct command_line *line, struct results *results, struct error *err)
{
    bool has_settings = line->options.http != NULL;
    if (!ioc_open(line->prefix, err) || !results_open(results, err))
        return false;
    /* Without a daemon it starts with the few PVs that say so. */
    int kind = roicast_next(results->client, FIRST_WAIT_MS);
    if ((kind == ROICAST_HELLO && !results_take_hello(results, err)) ||
        (has_settings && !settings_open(&line->options, line->allows_writes, err)) ||
        !ioc_start(err) || (has_settings && !settings_start(err)))
        return false;
    while (results_take(results, kind, err)) {
        if (ioc_is_outdated())
            return true;
        kind = roicast_next(results->client, results_timeout_ms(results));
        if (has_settings && (kind == ROICAST_HELLO || kind == ROICAST_END))
            settings_wake();
    }
    return false;
}

/* Returns only on failure. */
static void restart(char **argv, const struct results *results, struct error *err)
{
    text_warn("restarting, to serve new PVs");
    if (results->options->http) {
        /* A write that made an array longer is the cause, and its client waits for the reply. */
        settings_stop();
        usleep(LAST_REPLY_US);
    }
    char lost[24];
    snprintf(lost, sizeof lost, "%" PRId64, results->lost);
    if (results->has_checked_names)
        setenv(HANDED_OVER, lost, 1);
    execv("/proc/self/exe", argv);
    error_set_errno(err, errno, "cannot restart");
}

int main(int argc, char **argv)
{
    setlocale(LC_CTYPE, "C.UTF-8");
    prctl(PR_SET_NAME, "roicast-epics"); /* After a restart it would be "exe". */
    signal(SIGINT, on_signal);
    signal(SIGTERM, on_signal);

    static struct command_line line = {.options.timeout_ns = 30 * NS_PER_S};
    struct error err = {ERROR_FAILURE};
    if (parse(argc, argv, &line, &err)) {
        const char *lost = getenv(HANDED_OVER);
        struct results results = {roicast_open(line.options.address, err.text, sizeof err.text),
                                  &line.options, line.period_ns, lost ? strtoll(lost, NULL, 10) : 0,
                                  .has_checked_names = lost != NULL};
        if (results.client && serve(&line, &results, &err))
            restart(argv, &results, &err);
    }
    text_warn("%s", err.text);
    _exit((int)err.code); /* EPICS's threads may still be at work. */
}
