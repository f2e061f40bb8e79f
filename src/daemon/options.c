#include "daemon/options.h"

#include <getopt.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

#define USAGE_ERROR(err, format, ...)                                                              \
    (error_format(err, ERROR_USAGE, 0, format "; see roicastd --help", __VA_ARGS__), error_raised())

enum { OPTION_PRINT_CONFIG = 256, OPTION_SELF_TEST, OPTION_LIST_CAMERAS, OPTION_REPLAY };

static const struct option long_options[] = {
    {"config", required_argument, NULL, 'c'},
    {"set", required_argument, NULL, 's'},
    {"replay", required_argument, NULL, OPTION_REPLAY},
    {"check", no_argument, NULL, 't'},
    {"print-config", no_argument, NULL, OPTION_PRINT_CONFIG},
    {"self-test", no_argument, NULL, OPTION_SELF_TEST},
    {"list-cameras", no_argument, NULL, OPTION_LIST_CAMERAS},
    {"version", no_argument, NULL, 'V'},
    {"help", no_argument, NULL, 'h'},
    {0},
};

void options_print_help(FILE *out)
{
    fputs(
        "Usage: roicastd [-c FILE] [-s KEY=VALUE]... [--replay FILE]\n"
        "Measures regions of interest in every frame of a camera, and sends the results.\n"
        "\n"
        "  -c, --config FILE    read FILE, and then FILE.d/*.ini in name order\n"
        "  -s, --set KEY=VALUE  set one key, over the files: source.fps=500 or\n"
        "                       roi.beam.rect=0,0,64,64; an empty VALUE takes a key back\n"
        "      --replay FILE    measure a recording, a clip or another file with the job's ROIs,\n"
        "                       to standard output; opens none of the job's outputs\n"
        "  -t, --check          validate and exit; opens no camera, GPU or socket\n"
        "      --print-config   print the merged configuration with its defaults\n"
        "      --list-cameras   print the cameras with their formats, sizes, rates and controls\n"
        "      --self-test      check every back end of this machine against the scalar one,\n"
        "                       and the CUDA part of each of FILE's plugins against its CPU part\n"
        "  -V, --version        print the version\n"
        "  -h, --help           print this help\n"
        "\n"
        "Without a camera:\n"
        "  roicastd -s source.type=synthetic -s source.frames=3\n"
        "\n"
        "Exit status: 0; 1 failure while running; 64 usage; 78 configuration or input file.\n",
        out);
}

static bool set_action(struct options *options, enum action action, const char *word,
                       struct error *err)
{
    if (options->action >= ACTION_VERSION)
        return true;
    if (options->action != ACTION_RUN && options->action != action && action < ACTION_VERSION)
        return USAGE_ERROR(err, "%s does not go with the action before it", word);
    options->action = action;
    return true;
}

static bool apply(struct options *options, int option, const char *word, struct error *err)
{
    switch (option) {
    case 'c':
        if (options->input.config_path)
            return USAGE_ERROR(err, "-c is given twice; put further files in %s.d",
                               options->input.config_path);
        options->input.config_path = optarg;
        return true;
    case 's':
        options->input.overrides[options->input.override_count++] = optarg;
        return true;
    case OPTION_REPLAY:
        if (options->input.replay_path || !optarg[0])
            return USAGE_ERROR(err, "%s takes one file", "--replay");
        options->input.replay_path = optarg;
        return true;
    case 't':
        return set_action(options, ACTION_CHECK, "--check", err);
    case OPTION_PRINT_CONFIG:
        return set_action(options, ACTION_PRINT_CONFIG, word, err);
    case OPTION_SELF_TEST:
        return set_action(options, ACTION_SELF_TEST, word, err);
    case 'V':
        return set_action(options, ACTION_VERSION, word, err);
    case 'h':
        return set_action(options, ACTION_HELP, word, err);
    case OPTION_LIST_CAMERAS:
        return set_action(options, ACTION_LIST_CAMERAS, word, err);
    case ':':
        return USAGE_ERROR(err, "%s needs a value", word);
    default:
        if (optopt != 0 && strncmp(word, "--", 2) != 0)
            return USAGE_ERROR(err, "unknown option -%c", optopt);
        return USAGE_ERROR(err, "unknown option %s", word);
    }
}

bool options_parse(int argc, char **argv, struct options *options, struct error *err)
{
    *options = (struct options){0};
    options->input.overrides = memory_new((size_t)argc, sizeof(const char *), "the options", err);
    if (!options->input.overrides)
        return false;

    for (int option; (option = getopt_long(argc, argv, ":c:s:tVh", long_options, NULL)) != -1;) {
        if (!apply(options, option, argv[optind - 1], err))
            return false;
    }
    if (optind < argc)
        return USAGE_ERROR(err, "unexpected '%s'; a file follows -c, and a key follows -s",
                           argv[optind]);
    if (options->action < ACTION_SELF_TEST && !options->input.config_path &&
        !options->input.replay_path && options->input.override_count == 0)
        return USAGE_ERROR(err, "nothing to do; give %s", "-c FILE or -s KEY=VALUE");
    return true;
}

void options_free(struct options *options)
{
    free(options->input.overrides);
}
