/* A configuration, from its bytes to the plan of a small frame. One that loads must print as a file
 * that loads too, prints the same and gets the same verdict; a refusal must name its place.
 *
 * The input is a file, then perhaps a line ";drop-in" and a second file, then lines "-s OPTION". */
#include <string.h>
#include <sys/stat.h>

#include "base/random.h"
#include "config/reader.h"
#include "source/v4l2/controls.h"
#include "test/fuzz/fuzz.h"
#include "test/fuzz/jobs.h"

enum { MOST_OPTIONS = 8 };

/* Ends `text` at the mark, and returns what follows that, which is empty if there is none. */
static struct slice cut_at(struct slice *text, const char *mark)
{
    const char *found = memmem(text->start, text->length, mark, strlen(mark));
    const char *end = text->start + text->length, *rest = found ? found + strlen(mark) : end;
    text->length = (size_t)((found ? found : end) - text->start);
    return (struct slice){rest, (size_t)(end - rest)};
}

static void lay_out(struct slice text, struct settings_input *input)
{
    struct slice rest = cut_at(&text, "\n-s "), drop_in = cut_at(&text, "\n;drop-in\n");
    fuzz_write_file("job.ini", text.start, text.length);
    fuzz_write_file("job.ini.d/more.ini", drop_in.start, drop_in.length);
    while (rest.length > 0 && input->override_count < MOST_OPTIONS) {
        struct slice option = rest;
        rest = cut_at(&option, "\n-s ");
        input->overrides[input->override_count++] = strndup(option.start, option.length);
    }
}

static bool leaves_the_folder(const struct config *config)
{
    for (size_t i = 0; i < config->section_count; i++) {
        const struct config_section *section = config->sections[i];
        for (size_t j = 0; j < section->kind->key_count; j++) {
            const char *value = section->entries[j].value;
            if (value && (value[0] == '/' || strstr(value, "..")))
                return true;
        }
    }
    return false;
}

/* Reads the text alone, which opens none of the files that it names. A camera is given a path,
 * since the default one is outside. */
static bool confine(struct settings_input *input)
{
    struct error err;
    struct config *config = config_create(&settings_schema, &err);
    REQUIRE(config);
    bool is_read = config_read(config, input->config_path, &err);
    for (size_t i = 0; is_read && i < input->override_count; i++)
        is_read = config_override(config, input->overrides[i], &err);

    const struct config_section *source = config_find(config, &source_config_kind);
    const struct config_entry *type = config_entry_of(source, "type");
    if (!config_entry_of(source, "path") && !(type && slice_is(slice_of(type->value), "synthetic")))
        input->overrides[input->override_count++] = strdup("source.path=camera");
    bool is_confined = !is_read || !leaves_the_folder(config);
    config_destroy(config);
    return is_confined;
}

/* Only a camera knows a control's type, so each value is read as every type that has no menu. */
static void read_controls(const struct config_section *controls)
{
    static const uint32_t types[] = {V4L2_CTRL_TYPE_INTEGER, V4L2_CTRL_TYPE_BOOLEAN,
                                     V4L2_CTRL_TYPE_BUTTON, V4L2_CTRL_TYPE_BITMASK,
                                     V4L2_CTRL_TYPE_STRING};
    for (size_t i = 0; i < controls->pair_count * COUNT_OF(types); i++) {
        struct control control = {
            {.type = types[i % COUNT_OF(types)], .minimum = -64, .maximum = 255, .step = 2}};
        const char *text = controls->pairs[i / COUNT_OF(types)].entry.value;
        int64_t value;
        if (text && control_parse(NULL, &control, text, &value))
            REQUIRE(value >= control.query.minimum && value <= control.query.maximum);
    }
}

static char *print(const struct settings *settings)
{
    char *text = NULL;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    REQUIRE(stream);
    settings_print(settings, false, stream);
    REQUIRE(fclose(stream) == 0);
    return text;
}

/* The memory that is free changes from one moment to the next, and the configuration does not. */
static bool is_refused(const struct settings *settings)
{
    struct error err;
    return !jobs_check(settings, &err) && err.code == ERROR_CONFIG;
}

static void read_back(const struct settings *settings)
{
    char *printed = print(settings);
    fuzz_write_file("printed.ini", printed, strlen(printed));

    struct settings copy;
    struct error err;
    bool is_loaded = jobs_load(&(struct settings_input){.config_path = "printed.ini"}, &copy, &err);
    if (!is_loaded)
        fprintf(stderr, "%s\n", err.text);
    REQUIRE(is_loaded);
    char *again = print(&copy);
    REQUIRE(strcmp(printed, again) == 0);
    REQUIRE(is_refused(settings) == is_refused(&copy));
    free(again);
    free(printed);
    settings_free(&copy);
}

static void load(const struct settings_input *input)
{
    struct settings settings;
    struct error err;
    if (jobs_load(input, &settings, &err)) {
        read_controls(settings.source.controls);
        read_back(&settings);
    } else {
        REQUIRE(err.code == ERROR_CONFIG);
        REQUIRE(strncmp(err.text, "job.ini", 7) == 0 || strncmp(err.text, "-s: ", 4) == 0);
    }
    settings_free(&settings);
}

static size_t some_line_start(const uint8_t *text, size_t size, uint64_t *random)
{
    const uint8_t *end = memrchr(text, '\n', random_below(random, (uint32_t)size + 1));
    return end ? (size_t)(end + 1 - text) : 0;
}

/* Puts whole lines of one input among those of another. Spliced anywhere else, they would seldom
 * get past the reader. */
size_t LLVMFuzzerCustomCrossOver(const uint8_t *first, size_t first_size, const uint8_t *second,
                                 size_t second_size, uint8_t *out, size_t room, unsigned seed)
{
    uint64_t random = seed;
    size_t at = some_line_start(first, first_size, &random);
    size_t end = some_line_start(second, second_size, &random);
    size_t start = some_line_start(second, end, &random), count = end - start;
    if (first_size + count > room)
        return 0;
    memcpy(out, first, at);
    memcpy(out + at, second + start, count);
    memcpy(out + at + count, first + at, first_size - at);
    return first_size + count;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static bool is_prepared;
    if (!is_prepared) {
        jobs_prepare_folder();
        mkdir("job.ini.d", 0700);
        is_prepared = true;
    }

    const char *overrides[MOST_OPTIONS + 1];
    struct settings_input input = {.config_path = "job.ini", .overrides = overrides};
    lay_out((struct slice){(const char *)data, size}, &input);
    if (confine(&input))
        load(&input);
    for (size_t i = 0; i < input.override_count; i++)
        free((char *)overrides[i]);
    return 0;
}
