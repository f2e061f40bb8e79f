/* Parses the command line and runs the command. */
#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/memory.h"
#include "client/ctl/selection.h"
#include "client/ctl/text.h"
#include "client/lib/roicast.h"

#define USAGE_ERROR(err, format, ...)                                                              \
    error_set_usage(err, format "; see roicastctl --help", __VA_ARGS__)

/* Each has a letter, by which a command lists those that it takes. Only some are short options. */
static const struct option long_options[] = {
    {"json", no_argument, NULL, 'j'},
    {"csv", no_argument, NULL, 'c'},
    {"rois", required_argument, NULL, 'r'},
    {"fields", required_argument, NULL, 'f'},
    {"count", required_argument, NULL, 'n'},
    {"seconds", required_argument, NULL, 's'},
    {"follow", no_argument, NULL, 'F'},
    {"until-end", no_argument, NULL, 'E'},
    {"title", required_argument, NULL, 'L'},
    {"http", required_argument, NULL, 'H'},
    {"token-file", required_argument, NULL, 'T'},
    {"ca-file", required_argument, NULL, 'K'},
    {"timeout", required_argument, NULL, 'W'},
    {"ti", required_argument, NULL, 'W'}, /* This abbreviation is older than --title. */
    {"average", required_argument, NULL, 'A'},
    {"replace", no_argument, NULL, 'R'},
    {"clear", no_argument, NULL, 'C'},
    {"version", no_argument, NULL, 'V'},
    {"help", no_argument, NULL, 'h'},
    {0},
};
#define SHORT_OPTIONS ":jr:f:n:s:H:Vh"

static const struct command {
    const char *word, *second_word;
    command_function *function;
    const char *letters;
    size_t fewest, most;
    const char *usage;
} commands[] = {
    {"watch", NULL, command_watch, "jrfsEL", 0, 1, "watch [ADDRESS]"},
    {"dump", NULL, command_dump, "jcrfnsF", 0, 1, "dump [ADDRESS]"},
    {"status", NULL, command_status, "jHKTW", 0, 0, "status [--http HOST:PORT]"},
    {"reload", NULL, command_reload, "jHKTW", 0, 0, "reload [--http HOST:PORT]"},
    {"snapshot", NULL, command_snapshot, "jHKTWA", 1, 1, "snapshot FILE"},
    {"roi", "list", command_section_list, "jHKTW", 0, 0, "roi list [--http HOST:PORT]"},
    {"roi", "set", command_section_set, "jHKTWR", 2, SIZE_MAX, "roi set NAME KEY=VALUE..."},
    {"roi", "delete", command_section_delete, "jHKTW", 1, 1, "roi delete NAME"},
    {"calc", "list", command_section_list, "jHKTW", 0, 0, "calc list [--http HOST:PORT]"},
    {"calc", "set", command_section_set, "jHKTWR", 2, SIZE_MAX, "calc set NAME KEY=EXPRESSION..."},
    {"calc", "delete", command_section_delete, "jHKTW", 1, 1, "calc delete NAME"},
    {"rule", "list", command_section_list, "jHKTW", 0, 0, "rule list [--http HOST:PORT]"},
    {"rule", "set", command_section_set, "jHKTWR", 2, SIZE_MAX, "rule set NAME KEY=VALUE..."},
    {"rule", "delete", command_section_delete, "jHKTW", 1, 1, "rule delete NAME"},
    {"control", "list", command_control_list, "jHKTW", 0, 0, "control list [--http HOST:PORT]"},
    {"control", "get", command_control_get, "jHKTW", 1, 1, "control get NAME"},
    {"control", "set", command_control_set, "jHKTW", 1, SIZE_MAX, "control set NAME=VALUE..."},
    {"record", "start", command_record_start, "jHKTWs", 0, 1, "record start [NAME] [--seconds S]"},
    {"record", "stop", command_record_stop, "jHKTW", 0, 1, "record stop [NAME]"},
    {"record", "status", command_record_status, "jHKTW", 0, 1, "record status [NAME]"},
    {"reference", NULL, command_reference, "jHKTWAC", 0, 0, "reference [--average N | --clear]"},
};

static bool print_help(const struct options *options, struct error *err)
{
    (void)options;
    (void)err;
    fputs("Usage: roicastctl COMMAND [OPTION]...\n"
          "Shows what a running roicastd measures, and changes it.\n"
          "\n"
          "From an output: HOST:PORT (default: $ROICAST_ADDRESS, or 127.0.0.1:7400),\n"
          "udp://0.0.0.0:PORT, udp://GROUP:PORT, a recorded file, or - for standard input.\n"
          "  watch [ADDRESS]            a live table with rates, latency, gaps and rules\n"
          "  dump [ADDRESS]             every message as a line of JSON\n"
          "  -r, --rois NAME,...        only these ROIs or sections: beam,spots.3.4\n"
          "  -f, --fields NAME,...      only these fields: x,y\n"
          "  -s, --seconds S            stop after this long\n"
          "      --title TEXT           watch: a line to show on top; may be repeated\n"
          "      --until-end            watch: exit when the daemon stops or is not there\n"
          "  -n, --count N              dump: stop after this many frames\n"
          "      --csv                  dump: a row for each frame and gap\n"
          "      --follow               dump: wait for the daemon, and outlast its restarts\n"
          "\n"
          "Through the daemon's [http] section:\n"
          "  status                     the source, losses, rules and latency\n"
          "  reload                     read the configuration files again\n"
          "  snapshot FILE              save the latest frame as .png, .tif or .pgm; - is stdout\n"
          "  roi list                   the ROI sections and their keys\n"
          "  roi set NAME KEY=VALUE...  add or change one: beam rect=0,0,64,64\n"
          "  roi delete NAME            remove one\n"
          "  calc list|set|delete ...   the same for [calc]: set split 'r=a.sum / b.sum'\n"
          "  rule list|set|delete ...   the same for [rule]: set hot 'when=a.max > 9'\n"
          "  control list               the camera's controls, with values and ranges\n"
          "  control get NAME           the value of one\n"
          "  control set NAME=VALUE...  set them in this order: exposure=2000 gain=150\n"
          "  record start [NAME]        start the hdf5 outputs, or one; takes --seconds\n"
          "  record stop|status [NAME]  close their files; show sizes and the disk's room\n"
          "  reference                  take the latest frame as the reference picture\n"
          "  -H, --http HOST:PORT       default: $ROICAST_HTTP, or 127.0.0.1:7480; for TLS,\n"
          "                             https://HOST:PORT\n"
          "      --ca-file FILE         trust these certificates, not those of the system\n"
          "      --token-file FILE      default: $ROICAST_TOKEN, $ROICAST_TOKEN_FILE, and on\n"
          "                             loopback the daemon's own file\n"
          "      --timeout S            how long to wait for an answer (default 30)\n"
          "      --average N            snapshot, reference: the mean of N frames\n"
          "      --clear                reference: discard the one that was taken\n"
          "      --replace              set: drop the keys that are not given\n"
          "\n"
          "  -j, --json                 answer in JSON, for scripts\n"
          "  -V, --version              print the version\n"
          "  -h, --help                 print this help\n"
          "\n"
          "Exit status: 0; 1 failure; 64 usage; 69 no daemon; 77 token; 78 change refused.\n",
          stdout);
    return true;
}

static bool print_version(const struct options *options, struct error *err)
{
    (void)options;
    (void)err;
    printf("roicastctl %s\n", roicast_version());
    return true;
}

static const char *name_of(int letter)
{
    const struct option *option = long_options;
    while (option->name && option->val != letter)
        option++;
    return option->name;
}

static bool read_whole(int letter, uint64_t most, uint64_t *value, struct error *err)
{
    *value = optarg[strspn(optarg, "0123456789")] ? 0 : strtoull(optarg, NULL, 10);
    return (*value >= 1 && *value <= most) ||
           error_set_usage(err, "--%s takes a whole number from 1 to %" PRIu64 ", not '%s'",
                           name_of(letter), most, optarg);
}

static bool read_seconds(int letter, int64_t *duration_ns, struct error *err)
{
    char *end;
    double seconds = strtod(optarg, &end);
    if (*end || !(seconds >= 0.001 && seconds <= 1e9))
        return error_set_usage(err, "--%s takes a number of seconds, such as 2.5, not '%s'",
                               name_of(letter), optarg);
    *duration_ns = (int64_t)(seconds * NS_PER_S);
    return true;
}

static bool apply(struct options *options, int letter, const char *word, struct error *err)
{
    const char **text = letter == 'H'   ? &options->http
                        : letter == 'T' ? &options->token_file
                        : letter == 'K' ? &options->ca_file
                                        : NULL;
    bool *flag = letter == 'j'   ? &options->wants_json
                 : letter == 'c' ? &options->wants_csv
                 : letter == 'F' ? &options->follows
                 : letter == 'E' ? &options->stops_at_end
                 : letter == 'C' ? &options->clears
                 : letter == 'R' ? &options->replaces
                                 : NULL;
    /* getopt takes it for --token-file, and a message about that file would show the token. */
    if (letter == 'T' && (strcmp(word, "--token") == 0 || strncmp(word, "--token=", 8) == 0))
        return error_set_usage(err, "other users can read a command line; give the token with "
                                    "--token-file FILE or in ROICAST_TOKEN");
    if (text)
        *text = optarg;
    else if (flag)
        *flag = true;
    else if (letter == 'r' || letter == 'f')
        return selection_add_names(letter == 'r' ? &options->rois : &options->fields,
                                   name_of(letter), optarg, err);
    else if (letter == 'L')
        options->titles[options->title_count++] = optarg;
    else if (letter == 'n')
        return read_whole(letter, INT64_MAX, &options->count, err);
    else if (letter == 'A')
        return read_whole(letter, 10000, &options->average, err);
    else if (letter == 's' || letter == 'W')
        return read_seconds(letter, letter == 's' ? &options->duration_ns : &options->timeout_ns,
                            err);
    else if (letter == ':')
        return USAGE_ERROR(err, "%s needs a value", word);
    else if (optopt != 0 && strncmp(word, "--", 2) != 0)
        return USAGE_ERROR(err, "unknown option -%c", optopt);
    else
        return USAGE_ERROR(err, "unknown option %s", word);
    return true;
}

static const struct command *find_command(char **words, struct error *err)
{
    bool is_known = false;
    for (size_t i = 0; words[0] && i < COUNT_OF(commands); i++) {
        const char *second = commands[i].second_word;
        is_known = is_known || strcmp(words[0], commands[i].word) == 0;
        if (strcmp(words[0], commands[i].word) == 0 &&
            (!second || (words[1] && strcmp(words[1], second) == 0)))
            return &commands[i];
    }
    if (is_known && strcmp(words[0], "record") == 0)
        USAGE_ERROR(err, "after %s comes start, stop or status", words[0]);
    else if (is_known)
        USAGE_ERROR(err, "after %s comes list, %s", words[0],
                    strcmp(words[0], "control") == 0 ? "get or set" : "set or delete");
    else
        USAGE_ERROR(
            err,
            "%s; there are watch, dump, status, reload, snapshot, roi, calc, rule, control, "
            "record and reference",
            words[0] ? "that is no command" : "give a command");
    return NULL;
}

/* `given` has a letter for each option. */
static bool take_command(struct options *options, char **words, const char *given,
                         struct error *err)
{
    const struct command *command = find_command(words, err);
    if (!command)
        return false;
    options->command = command->function;
    options->word = command->word;
    options->arguments = words + (command->second_word ? 2 : 1);
    while (options->arguments[options->argument_count])
        options->argument_count++;

    char stray = given[strspn(given, command->letters)];
    if (stray)
        return USAGE_ERROR(err, "--%s does not go with %s", name_of(stray), command->usage);
    if (options->argument_count < command->fewest || options->argument_count > command->most)
        return USAGE_ERROR(err, "usage: roicastctl %s", command->usage);
    if (options->wants_json && options->wants_csv)
        return USAGE_ERROR(err, "give one of %s", "--json and --csv");
    if (command->fewest == 0 && options->argument_count == 1)
        options->address = options->arguments[0];
    return true;
}

static const char *from_environment(const char *name, const char *fallback)
{
    const char *value = getenv(name);
    return value && value[0] ? value : fallback;
}

/* Free the options whatever the result. */
static bool options_parse(int argc, char **argv, struct options *options, struct error *err)
{
    *options = (struct options){.address = from_environment("ROICAST_ADDRESS", "127.0.0.1:7400"),
                                .http = from_environment("ROICAST_HTTP", "127.0.0.1:7480"),
                                .count = UINT64_MAX,
                                .timeout_ns = 30 * NS_PER_S};
    if (!(options->titles = memory_new((size_t)argc, sizeof *options->titles, "titles", err)))
        return false;
    char given[COUNT_OF(long_options)] = "";
    for (int letter; (letter = getopt_long(argc, argv, SHORT_OPTIONS, long_options, NULL)) != -1;) {
        if (letter == 'h' || letter == 'V') {
            options->command = letter == 'h' ? print_help : print_version;
            return true;
        }
        const char *word = argv[optind - 1];
        if (!apply(options, letter, word == optarg ? argv[optind - 2] : word, err))
            return false;
        if (!strchr(given, letter))
            given[strlen(given)] = (char)letter;
    }
    return take_command(options, argv + optind, given, err);
}

static void options_free(struct options *options)
{
    free(options->rois);
    free(options->fields);
    free(options->titles);
}

int main(int argc, char **argv)
{
    /* Names are UTF-8 whatever the user's locale, and the table needs their widths. */
    setlocale(LC_CTYPE, "C.UTF-8");

    struct options options;
    struct error err;
    bool is_done =
        options_parse(argc, argv, &options, &err) && options.command(&options, &err) &&
        (fflush(stdout) == 0 || error_set_errno(&err, errno, "cannot write to standard output"));
    options_free(&options);
    if (is_done)
        return 0;
    text_warn("%s", err.text);
    return (int)err.code;
}
