#include "output/settings.h"

#include <stdlib.h>
#include <string.h>

#include "base/module.h"
#include "output/output.h"

/* Texts that list the types. add_types writes them. */
static char type_help[256], type_names[128], csv_type_names[128];
static char messages_help[256] = "The types to send; hello always is. By default all.";

static const char *type_name_at(size_t index)
{
    return output_type_at(index) ? output_type_at(index)->name : NULL;
}

static const struct config_key keys[] = {
    {
        .name = "enabled",
        KEY_BOOL(struct output_settings, is_enabled),
        .fallback = "yes",
        .help = "With no, this section is left out.",
    },
    {
        .name = "type",
        KEY_WORD(struct output_settings, type_index),
        .words = {.at = type_name_at},
        .help = type_help,
    },
    {
        .name = "encoding",
        KEY_WORD(struct output_settings, encoding),
        .fallback = "json",
        .words = {.list = (const char *const[]){"json", "binary", "csv", NULL}},
        .help = "json or binary; for a file also csv.",
    },
    {
        .name = "messages",
        KEY_WORDS(struct output_settings, messages),
        .words = {.list = message_names},
        .help = messages_help,
    },
    {
        .name = "rois",
        KEY_TEXT(struct output_settings, rois),
        .help = "The names of the ROI sections to send. By default all.",
    },
    {
        .name = "fields",
        KEY_TEXT(struct output_settings, fields),
        .help = "The names of the fields to send. By default all.",
    },
    {
        .name = "float_bits",
        KEY_WORD(struct output_settings, float_bits),
        .fallback = "64",
        .words = {.list = (const char *const[]){"64", "32", NULL}},
        .help = "32 halves the size of floating-point fields in the binary encoding.",
    },
    {
        .name = "every",
        KEY_WHOLE(struct output_settings, every),
        .fallback = "1",
        .min = 1,
        .max = 1e9,
        .help = "Send only the frames whose seq is a multiple of this.",
    },
    {
        .name = "delay_ms",
        KEY_REAL(struct output_settings, delay_ms),
        .fallback = "0",
        .max = 10000,
        .help = "Release each frame this long after its capture, so that batches leave as an even "
                "stream.",
    },
    {
        .name = "queue_kb",
        KEY_WHOLE(struct output_settings, queue_kb),
        .fallback = "1024",
        .min = 1,
        .max = OUTPUT_MAX_BACKLOG_KIB,
        .help = "The backlog for each reader. Past it, that reader alone loses whole frames.",
    },
};

struct config_kind output_config_kind = {
    .name = "output",
    .is_named = true,
    .keys = keys,
    .key_count = COUNT_OF(keys),
};

/* Appends to a list in `text`. */
#define APPEND(text, separator, format, ...)                                                       \
    snprintf((text) + strlen(text), sizeof(text) - strlen(text), "%s" format,                      \
             (text)[0] ? (separator) : "", __VA_ARGS__)

__attribute__((constructor)) static void add_types(void)
{
    static struct config_merged_keys merged;
    for (size_t i = 0; output_type_at(i); i++) {
        const struct output_type *type = output_type_at(i);
        bool is_last = !output_type_at(i + 1);
        config_kind_extend(&output_config_kind, &merged, type->keys, type->name);
        APPEND(type_help, ", ", "%s %s%s", type->name, type->summary, is_last ? "." : "");
        APPEND(type_names, is_last ? " or " : ", ", "%s", type->name);
        if (type->takes_csv)
            APPEND(csv_type_names, " or ", "%s", type->name);
        for (size_t j = 0; message_names[j]; j++) {
            if (type->messages_off_by_default >> j & 1)
                APPEND(messages_help, " ", "For %s, %s is off by default.", type->name,
                       message_names[j]);
        }
    }
}

static void choose_messages(struct output_settings *settings)
{
    uint32_t carried =
        settings->encoding == ENCODING_CSV ? 1U << MESSAGE_FRAME | 1U << MESSAGE_GAP : UINT32_MAX;
    if (!config_is_given(settings->section, "messages"))
        settings->messages = ~settings->type->messages_off_by_default;
    else if (settings->messages & ~carried & 1U << MESSAGE_EVENT)
        config_warn(settings->section, "messages",
                    "CSV has rows for frames and gaps only; send the events to another output");
    settings->messages &= carried;
}

/* Checks that the keys go together, and fills in what follows from them. */
static bool complete(struct output_settings *settings, struct error *err)
{
    const struct config_section *section = settings->section;
    const struct output_type *type = settings->type;
    if (!type)
        return config_fail(err, section, NULL, "has no type; add type = %s", type_names);
    if (section && !config_is_given(section, type->needed_key))
        return config_fail(err, section, NULL, "has no %s; add %s", type->needed_key,
                           type->example);
    if (settings->encoding == ENCODING_CSV && !type->takes_csv)
        return config_fail(err, section, "encoding",
                           "csv is for type = %s; for a stream of it, use roicastctl dump",
                           csv_type_names);
    if (type->is_module && !(type = settings->type = module_load(type->name, "module_output", err)))
        return config_blame(err, section, "type");
    if (type->configure && !type->configure(settings, err))
        return false;
    choose_messages(settings);
    if (settings->float_bits == FLOAT_32 && settings->encoding != ENCODING_BINARY)
        config_warn(section, "float_bits", "has no effect unless encoding = binary");
    return true;
}

/* Without a type, any type's keys are allowed. A bad value among them is still an error. */
static bool check_all_keys(const struct config_section *section, struct error *err)
{
    for (size_t i = 0; output_type_at(i); i++) {
        void *own = config_bind_table(section, output_type_at(i)->keys, err);
        if (!own)
            return false;
        free(own);
    }
    return true;
}

/* The keys of a section that is not enabled must be valid too, but need not be complete. */
static bool read_type(struct output_settings *settings, struct error *err)
{
    if (settings->type)
        settings->own = config_bind_table(settings->section, settings->type->keys, err);
    if (!settings->own && (settings->type || !check_all_keys(settings->section, err)))
        return false;
    if (settings->is_enabled && complete(settings, err))
        return true;
    output_settings_free(settings);
    return !settings->is_enabled;
}

bool output_settings_read(const struct config_section *section, struct output_settings *settings,
                          struct error *err)
{
    *settings = (struct output_settings){.section = section, .name = section->name};
    if (!config_bind(section, settings, err))
        return false;
    if (config_is_given(section, "type"))
        settings->type = output_type_at(settings->type_index);
    return read_type(settings, err);
}

bool output_settings_imply(struct output_settings *settings, struct error *err)
{
    *settings = (struct output_settings){.name = "stdout", .type = output_implied_type};
    return config_bind_defaults(&output_config_kind, settings, err) && read_type(settings, err);
}

void output_settings_free(struct output_settings *settings)
{
    free(settings->own);
    settings->own = NULL;
}

bool output_settings_claim(const struct output_settings *settings, struct registry *claims,
                           struct error *err)
{
    if (!settings->type->claim)
        return true;
    struct output_claim claim;
    settings->type->claim(settings, &claim);
    const struct output_settings *earlier = registry_find(claims, claim.resource);
    if (earlier)
        return config_fail(err, settings->section, claim.key, "output %s %s", earlier->name,
                           claim.conflict);
    return registry_add(claims, claim.resource, settings, err);
}
